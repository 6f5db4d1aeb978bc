"""The assets with one partition a session: its record, and one for each declared step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg
import pyarrow as pa

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.home.intake import refresh
from gamerec_platform.model.errors import explain
from gamerec_platform.model.findings import WHY_NOT_CERTIFIED
from gamerec_platform.model.memory import make_room
from gamerec_platform.model.settings import QUEUES
from gamerec_platform.orchestration.assets.common import IO_MANAGER, RETRIES, RUN_EACH, Context, Place, partition_of
from gamerec_platform.orchestration.io_manager import Pending
from gamerec_platform.orchestration.partitions import SESSIONS, session_of
from gamerec_platform.orchestration.resources import Workplace, retried_if_passing, stop_if_terminated
from gamerec_platform.steps.declaration import AUDIT, Effort, Step
from gamerec_platform.steps.embedding.device import choose_device
from gamerec_platform.steps.registry import step_of
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import Failure, SessionRecord

session_asset = partial(
    dg.asset, partitions_def=SESSIONS, group_name="sessions", retry_policy=RETRIES, backfill_policy=RUN_EACH
)
AUDIT_CHECKS = {
    "is_kept": "No finding is an error, or the session is salvaged.",
    "is_certified": "Every stream was measured, is on time and describes the picture.",
}
REASONS_SHOWN = 5


class RecordingsConfig(dg.Config):
    look_again: bool = True


@session_asset()
def recordings(context: Context, config: RecordingsConfig, workplace: Place) -> dg.MaterializeResult:
    """The session's files and what its manifests declare, brought up to date with the source and the settings."""
    with retried_if_passing():
        record = session_of(workplace.home, partition_of(context))
        if config.look_again:
            record = refresh(workplace.home.with_shared_settings(), record)
    return dg.MaterializeResult(metadata=recording_facts(record))


def recording_facts(record: SessionRecord) -> dict[str, Any]:
    recording = record.recording
    facts = {"title": record.settings.title, "layout": recording.layout, "source": recording.source}
    return facts | {"files": len(recording.files), "bytes": recording.size_bytes}


def asset_of(step: Step, model_pool: str | None) -> dg.AssetsDefinition:
    above = {step_of(name).name for name in step.needs} | ({AUDIT} if step.takes != "all" else set())
    columns = [
        dg.TableColumn(f"{table}.{field.name}" if len(step.writes) > 1 else field.name, str(field.type))
        for table, shape in step.writes.items()
        for field in shape
    ]
    checks = AUDIT_CHECKS if step.name == AUDIT else {}

    @session_asset(
        name=step.name,
        description=step.description,
        deps=sorted(above) or [recordings],
        code_version=code_version(step),
        metadata={"dagster/column_schema": dg.TableSchema(columns)} if columns else {},
        kinds={"pytorch" if step.uses_model else "parquet"},
        io_manager_key=IO_MANAGER,
        pool=model_pool if step.uses_model else None,
        op_tags={"dagster-celery/queue": QUEUES["embed"]} if step.uses_model else {},
        check_specs=[
            dg.AssetCheckSpec(name, asset=step.name, partitions_def=SESSIONS, description=text)
            for name, text in checks.items()
        ],
    )
    def materialize(context: Context, workplace: Place) -> Iterator[dg.Output | dg.AssetCheckResult]:
        stop_if_terminated(context)
        steps = steps_of(workplace, partition_of(context), workplace.progress.add_frames)
        pending, metadata = made_step(steps, step)
        yield dg.Output(pending, metadata=metadata, data_version=dg.DataVersion(pending.outputs[step.name].folder.name))
        if checks:
            yield from _audit_checks(steps.record.session_id, pending.outputs[AUDIT])

    return materialize


def code_version(step: Step) -> str:
    return ".".join(str(product.version) for product in step.products)


def steps_of(workplace: Workplace, partition: str, on_frames: Callable[[int], None]) -> SessionSteps:
    with retried_if_passing():
        record = session_of(workplace.home, partition)
    effort = Effort(workplace.decoder_threads, on_frames, workplace.progress.add_images, workplace.progress.say_once)
    return SessionSteps(workplace.home, record, effort)


def made_step(steps: SessionSteps, step: Step) -> tuple[Pending, dict[str, Any]]:
    """Do the step, and return its outputs, which are still to be stored, and its own metadata."""
    home, session_id = steps.home, steps.record.session_id

    def note_failure(error: Exception) -> None:
        """For `gamerec status`. A full disk fails this too."""
        with suppress(OSError):
            home.failures.put(session_id, Failure(session_id=session_id, step=step.name, message=explain(error)))

    def store() -> None:
        with retried_if_passing(note_failure):
            steps.store(step.name, results)
        results.clear()  # Dagster keeps this function until the run ends.
        make_room(steps.record.recording.size_bytes)
        if (failure := home.failures.get(session_id)) and failure.step == step.name:
            home.failures.delete(session_id)

    with retried_if_passing(note_failure):
        results = steps.make(step.name)
    outputs = {product.name: steps.output(product.name) for product in step.products}
    metadata: dict[str, Any] = {}
    if step.name == AUDIT:
        metadata |= _lags(results[AUDIT].tables["audits"] if results else outputs[AUDIT].table("audits"))
    if step.uses_model and results and not steps.skips(step):  # The UI's runs and the workers have no terminal.
        metadata["device"] = choose_device(home.settings.compute.device).in_words
    return Pending(outputs, store, not results, step.previews), metadata


def _lags(audits: pa.Table) -> dict[str, int | None]:
    return {name: value for name, value in audits.to_pylist()[0].items() if name.endswith("_lag_frames")}


def _audit_checks(session_id: str, audit: Output) -> Iterator[dg.AssetCheckResult]:
    status, findings = audit.facts["sync_status"], audit.table("findings").to_pylist()
    errors = [finding for finding in findings if finding["severity"] == "error"]
    reasons = errors or [finding for finding in findings if finding["code"] in WHY_NOT_CERTIFIED]
    reason = " ".join(finding["message"] for finding in reasons[:REASONS_SHOWN])
    facts = {"session_id": session_id, "sync_status": status, "findings": [finding["code"] for finding in findings]}
    for name, passed, severity in (
        ("is_kept", audit.facts["is_kept"], dg.AssetCheckSeverity.ERROR),
        ("is_certified", status == "certified", dg.AssetCheckSeverity.WARN),
    ):
        yield dg.AssetCheckResult(
            check_name=name,
            passed=passed,
            severity=severity,
            description=None if passed else reason,
            metadata=facts if passed else {"reason": reason} | facts,
        )


def check_evaluations(record: SessionRecord, audit: Output) -> Iterator[dg.AssetCheckEvaluation]:
    """Yield the audit's checks as events that are recorded outside the asset's own run."""
    for check in _audit_checks(record.session_id, audit):
        yield dg.AssetCheckEvaluation(
            dg.AssetKey(AUDIT),
            str(check.check_name),
            check.passed,
            check.metadata,
            severity=check.severity,
            description=check.description,
            partition=record.key,
        )
