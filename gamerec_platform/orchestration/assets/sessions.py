"""The assets with one partition a session."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import dagster as dg

from gamerec_platform.errors import explain
from gamerec_platform.orchestration.metadata import described, image_preview, table_preview
from gamerec_platform.orchestration.partitions import SESSIONS, session_of
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.pipeline.planner import refresh
from gamerec_platform.pipeline.session_steps import UP_TO_THE_VERDICT, SessionSteps
from gamerec_platform.settings.operations import QUEUES
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import Failure

Context = dg.AssetExecutionContext
Place = dg.ResourceParam[Workplace]
session_asset = partial(dg.asset, partitions_def=SESSIONS, group_name="sessions")


def _ensure(context: Context, workplace: Workplace, step: str) -> tuple[Output, bool]:
    """The step's output, and whether it was there already. A failure is noted for `gamerec status`."""
    home = workplace.home
    record = session_of(home, context.partition_key)
    progress = workplace.progress
    steps = SessionSteps(home, record, workplace.decoder_threads, progress.add_frames, progress.add_images)
    try:
        can_be_named = step in UP_TO_THE_VERDICT or steps.output("sync_audit").is_complete()
        reused = can_be_named and steps.output(step).is_complete()
        output = steps.ensure(step)
    except Exception as error:
        with suppress(OSError):  # a full disk fails this too
            home.failures.put(
                record.session_id, Failure(session_id=record.session_id, step=step, message=explain(error))
            )
        raise
    if (failure := home.failures.get(record.session_id)) and failure.step == step:
        home.failures.delete(record.session_id)
    return output, reused


class RecordingsConfig(dg.Config):
    look_again: bool = True


@session_asset()
def recordings(context: Context, config: RecordingsConfig, workplace: Place) -> dg.MaterializeResult:
    """The session's files and what its manifests declare, brought up to date with the source and the settings."""
    record = session_of(workplace.home, context.partition_key)
    if config.look_again:
        record = refresh(workplace.home.with_shared_settings(), record)
    recording = record.recording
    facts = {"title": record.settings.title, "layout": recording.layout, "source": recording.source}
    return dg.MaterializeResult(metadata=facts | {"files": len(recording.files), "bytes": recording.size_bytes})


@session_asset(deps=[recordings], kinds={"ffmpeg"})
def scan(context: Context, workplace: Place) -> dg.MaterializeResult:
    """One streaming decode of picture and depth: hashes, timestamps, keyframes, evidence for the audit, samples."""
    output, reused = _ensure(context, workplace, "scan")
    return described(output, reused, files=table_preview(output.table("media_files", ["path", "frames", "fault"])))


@session_asset(deps=[scan], kinds={"parquet"})
def streams(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The input, pose and telemetry logs, binned to the video's frames."""
    return described(*_ensure(context, workplace, "streams"))


@session_asset(
    deps=[scan, streams],
    check_specs=[
        dg.AssetCheckSpec(
            "is_kept", asset="sync_audit", partitions_def=SESSIONS, description="No finding is an error."
        ),
        dg.AssetCheckSpec(
            "is_certified",
            asset="sync_audit",
            partitions_def=SESSIONS,
            description="The lag was measured, and is tolerated.",
        ),
    ],
)
def sync_audit(context: Context, workplace: Place) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    """The verdict: hashes, counts, and the lag of depth, pose and input as measured from the pixels."""
    output, reused = _ensure(context, workplace, "sync_audit")
    summary, findings = output.table("audits").to_pylist()[0], output.table("findings", ["severity", "code", "message"])
    lags = {name: value for name, value in summary.items() if name.endswith("_lag_frames")}
    yield described(output, reused, findings=table_preview(findings), **lags)
    for check, passed, severity in (
        ("is_kept", output.facts["is_kept"], dg.AssetCheckSeverity.ERROR),
        ("is_certified", summary["sync_status"] == "certified", dg.AssetCheckSeverity.WARN),
    ):
        facts = {name: summary[name] for name in ("session_id", "sync_status")} | {
            "findings": findings["code"].to_pylist()
        }
        yield dg.AssetCheckResult(check_name=check, passed=passed, severity=severity, metadata=facts)


@session_asset(deps=[streams, sync_audit], kinds={"parquet"})
def frame_tables(context: Context, workplace: Place) -> dg.MaterializeResult:
    """A kept session's frames, events and telemetry as zstd Parquet, with any repair, and the conversion manifest."""
    output, reused = _ensure(context, workplace, "frame_tables")
    if not output.rows:
        return described(output, reused)
    frames = output.table("frames", ["frame", "t_s", "keys", "mouse_dx", "mouse_dy", "pos_x", "pos_y", "yaw_deg"])
    return described(output, reused, preview=table_preview(frames.slice(len(frames) // 2)))


@session_asset(deps=[frame_tables], kinds={"parquet"})
def camera_motion(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The camera's speed and angular rate in windows of a few seconds."""
    output, reused = _ensure(context, workplace, "camera_motion")
    return described(output, reused, preview=table_preview(output.table("motion_windows")) if output.rows else None)


@session_asset(deps=[scan, sync_audit], kinds={"parquet"})
def frame_samples(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The sampled frames of a kept, trainable session, each with its depth drawn in grey."""
    output, reused = _ensure(context, workplace, "frame_samples")
    if not output.rows:
        return described(output, reused)
    images = output.table("sample_images")
    return described(
        output, reused, pictures=image_preview(images["rgb_jpeg"]), depth=image_preview(images["depth_png"])
    )


@session_asset(deps=[frame_samples], kinds={"pytorch"}, op_tags={"dagster-celery/queue": QUEUES["embed"]})
def embeddings(context: Context, workplace: Place) -> dg.MaterializeResult:
    """SigLIP embeddings of each sample's picture and depth."""
    return described(*_ensure(context, workplace, "embeddings"))


SESSION_ASSETS = [recordings, scan, streams, sync_audit, frame_tables, camera_motion, frame_samples, embeddings]
