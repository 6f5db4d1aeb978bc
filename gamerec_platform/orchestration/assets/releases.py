"""The assets that look across the sessions of a release, and those that write its card and its clips."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from gamerec_platform.orchestration.assets import IO_MANAGER, RETRIES, RUN_EACH, Context, Place
from gamerec_platform.orchestration.assets.catalog import CATALOG
from gamerec_platform.orchestration.partitions import (
    PAIRS,
    RELEASES,
    SCOPES,
    SELECTIONS,
    add_partitions,
    releases_of,
    session_of,
)
from gamerec_platform.orchestration.resources import Pending, described, retried_if_passing, stop_if_terminated
from gamerec_platform.outputs.export import ExportOptions
from gamerec_platform.outputs.export.folder import list_barred, list_left_out
from gamerec_platform.pipeline.cards import make_card
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.exports import export_folder, export_options, make_export
from gamerec_platform.pipeline.release_steps import COVERAGE, RELEASE_STEPS, ReleaseStep, ReleaseSteps, ReleaseTask
from gamerec_platform.pipeline.selections import make_selection
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import EMBEDDINGS, Snapshot
from gamerec_platform.steps import AUDIT
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import Rule

GROUP = "releases"
ACROSS = dg.AllPartitionMapping()  # or Dagster would match two sets of dynamic partitions by identical key
REFIT = {"refit": dg.Field(bool, False, description="Fit a new map, rather than place new samples on the stored one.")}


@dg.asset(
    partitions_def=RELEASES,
    group_name=GROUP,
    deps=[dg.AssetDep(AUDIT, partition_mapping=ACROSS)],
    backfill_policy=RUN_EACH,
)
def release_membership(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The sessions that were put in the release. The kept ones are the release, and the others its exclusions."""
    name, _ = releases_of(workplace.home, context.partition_key)
    snapshot = workplace.snapshot()
    release, finished = snapshot.releases[name], snapshot.members(name)
    kept = sum(session.is_kept for session in finished)
    counts = {"kept": kept, "excluded": len(finished) - kept, "waiting": len(release.members) - len(finished)}
    return dg.MaterializeResult(metadata=counts | {"frozen": release.pins is not None})


def asset_of(step: ReleaseStep, model_pool: str | None) -> dg.AssetsDefinition:
    own = {each.name for each in RELEASE_STEPS if each.scope == "home"} | (
        {"release_membership"} if step.scope == "release" else set()
    )

    @dg.asset(
        name=step.name,
        description=step.description,
        group_name=GROUP,
        partitions_def=SCOPES[step.scope],
        deps=[dg.AssetDep(name, partition_mapping=None if name in own else ACROSS) for name in step.needs],
        io_manager_key=IO_MANAGER,
        retry_policy=RETRIES,
        backfill_policy=SCOPES[step.scope] and RUN_EACH,
        config_schema=REFIT if step == COVERAGE else None,
        pool=model_pool if step.name == "terrain_prompts" else None,
    )
    def materialize(context: Context, workplace: Place):  # type: ignore[no-untyped-def]  # Dagster takes no union
        stop_if_terminated(context)
        with retried_if_passing():
            partition = context.partition_key if context.has_partition_key else None
            task = _task_of(workplace.snapshot(), step, partition, **context.op_execution_context.op_config or {})
            if task is None:
                return dg.MaterializeResult(metadata={"skipped": "No embedded session, or no reference, to work on."})
            return dg.Output(_pending(task), data_version=dg.DataVersion(task.output.folder.name))

    return materialize


def stored_output(home: Home, asset: str, partition: str | None) -> Output:
    """Where the IO manager finds an asset's partition."""
    if step := next((step for step in RELEASE_STEPS if step.name == asset), None):
        output = (task := _task_of(Snapshot.live(home), step, partition)) and task.output
    else:
        output = (SessionSteps(home, session_of(home, str(partition))).listed() or {}).get(asset)
    if output and output.is_complete():
        return output
    raise dg.Failure(f"{asset} has no output for {partition or 'this home'}; materialize it first")


def _task_of(snapshot: Snapshot, step: ReleaseStep, partition: str | None, **config: Any) -> ReleaseTask | None:
    releases = releases_of(snapshot.home, partition) if partition else ()
    return ReleaseSteps(snapshot).task(step, *releases[: 1 if step.scope == "release" else 2], **config)


def _pending(task: ReleaseTask) -> Pending:
    result = None if task.output.is_complete() else task.build()

    def store() -> None:
        with retried_if_passing():
            if result:
                task.output.write(result)

    def previews(output: Output) -> dict:
        table = output.table(task.step.writes[0])
        return {"preview": table.select([name for name in table.column_names if name != "embedding"])}

    return Pending({task.step.name: task.output}, store, result is None, previews)


def _catch_up(context: Context, snapshot: Snapshot, tasks: Iterable[ReleaseTask]) -> None:
    """A card or an export may need a pair, or a frozen release, that no run has made. What it makes, it records."""
    for task in (task for task in tasks if not task.output.is_complete()):
        (pending := _pending(task)).store()
        if partitions := SCOPES[task.step.scope]:
            add_partitions(context.instance, partitions, [str(task.partition)])
        context.log_event(
            dg.AssetMaterialization(task.step.name, partition=task.partition, metadata=described(pending))
        )
    if not snapshot.frozen and not (catalog := CatalogStep(snapshot)).is_current():
        catalog.ensure()
        context.log_event(dg.AssetMaterialization(CATALOG, metadata={"path": dg.MetadataValue.path(catalog.path)}))


class SelectionConfig(dg.Config):
    """The flags of `gamerec select`. With none of them, a stored selection is picked again by its own rule."""

    name: str | None = None
    release: str | None = None
    budget: str | None = None
    where: str | None = None
    like: str | None = None
    balance: list[str] | None = None
    include: list[str] | None = None
    listed: list[str] | None = None


@dg.asset(
    partitions_def=SELECTIONS,
    group_name=GROUP,
    deps=[dg.AssetDep(name, partition_mapping=ACROSS) for name in ("release_membership", "session_clips", EMBEDDINGS)],
    backfill_policy=RUN_EACH,
)
def clip_selection(context: Context, config: SelectionConfig, workplace: Place) -> dg.MaterializeResult:
    """The most varied aligned clips of a release that fit a budget. A frozen selection stays as it is."""
    selection, snapshot = workplace.home.selections.by_key(context.partition_key), Snapshot.live(workplace.home)
    given = config.model_dump(exclude={"name"}, exclude_none=True)
    if given or not (selection and selection.is_frozen):
        _catch_up(context, snapshot, ())
        name = selection.name if selection else config.name or context.partition_key
        selection = make_selection(snapshot, name, selection.rule if selection and not given else Rule(**given))
    figures = {"clips": len(selection.clips.clip_id), "hours": selection.hours, "frozen": selection.is_frozen}
    return dg.MaterializeResult(metadata=figures | selection.model_dump(include={"vendi", "random_vendi"}))


def _folder(out: str | None) -> Path | None:
    return Path(out).expanduser().resolve() if out else None


class CardConfig(dg.Config):
    anonymize: bool = False
    out: str | None = None


@dg.asset(partitions_def=PAIRS, group_name="outputs", deps=[CATALOG], backfill_policy=RUN_EACH)
def dataset_card(context: Context, config: CardConfig, workplace: Place) -> dg.MaterializeResult:
    """A Hugging Face README with its figures, metadata and explorer. Every number is read from the catalog."""
    release, against = releases_of(workplace.home, context.partition_key)
    snapshot = Snapshot.of(workplace.home, release, against)
    _catch_up(context, snapshot, ReleaseSteps(snapshot).for_card(release, against))
    readme = make_card(snapshot, release, against, config.anonymize, _folder(config.out))
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(readme), "anonymized": config.anonymize})


class ExportConfig(dg.Config):
    """The flags of `gamerec export`."""

    format: str = ExportOptions.format
    out: str | None = None
    clip_seconds: float | None = None
    fps: int | None = None
    size: list[int] | None = None
    fit: str = ExportOptions.fit
    depth: bool = False
    including: list[str] = Field([], alias="with")
    without: list[str] = []
    include_unverified: bool = False
    split: list[float] = list(ExportOptions.split)
    seed: int = ExportOptions.seed
    anonymize: bool = False
    selection: str | None = None


@dg.asset(partitions_def=RELEASES, group_name="outputs", deps=[CATALOG], backfill_policy=RUN_EACH)
def training_export(context: Context, config: ExportConfig, workplace: Place) -> dg.MaterializeResult:
    """A release's clips as WebDataset or LeRobot. It goes on from where an earlier run into the folder stopped."""
    release, _ = releases_of(workplace.home, context.partition_key)
    out, snapshot = _folder(config.out), Snapshot.of(workplace.home, release)
    options = export_options(snapshot, config)
    _catch_up(context, snapshot, filter(None, [ReleaseSteps(snapshot).contributions(release)]))
    manifest = make_export(snapshot, release, options, out, workplace.progress)
    return dg.MaterializeResult(
        metadata={
            "path": dg.MetadataValue.path(out or export_folder(workplace.home, release, options)),
            "format": options.format,
            "sessions": len(manifest.sessions),
            "clips": sum(session.clips for session in manifest.sessions),
            "left out": list_left_out(manifest.left_out),
            "stretches left out": list_barred(manifest.barred_s),
            "anonymized": options.anonymize,
        },
        data_version=dg.DataVersion(manifest.fingerprint),
    )
