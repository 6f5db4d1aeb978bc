"""The assets that look across sessions: a release's members, and one for each declared step."""

import dagster as dg

from gamerec_platform.build.releases import ReleaseSteps, ReleaseTask
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.orchestration.assets.common import (
    ACROSS,
    IO_MANAGER,
    RETRIES,
    RUN_EACH,
    Context,
    Place,
    partition_of,
)
from gamerec_platform.orchestration.io_manager import Pending
from gamerec_platform.orchestration.partitions import RELEASES, SCOPES, releases_of, session_of
from gamerec_platform.orchestration.resources import retried_if_passing, stop_if_terminated
from gamerec_platform.steps.declaration import AUDIT, ReleaseInputs, Step
from gamerec_platform.steps.registry import release_steps, step_of
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output

REFIT = {"refit": dg.Field(bool, False, description="Take no shortcut, such as placing new samples on a stored map.")}


@dg.asset(
    partitions_def=RELEASES,
    group_name="releases",
    deps=[dg.AssetDep(AUDIT, partition_mapping=ACROSS)],
    backfill_policy=RUN_EACH,
)
def release_membership(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The sessions that were put in the release. The kept ones are the release, and the others its exclusions."""
    name, _ = releases_of(workplace.home, partition_of(context))
    snapshot = workplace.snapshot()
    release, finished = snapshot.releases[name], snapshot.members(name)
    kept = sum(session.is_kept for session in finished)
    counts = {"kept": kept, "excluded": len(finished) - kept, "waiting": len(release.members) - len(finished)}
    return dg.MaterializeResult(metadata=counts | {"frozen": release.pins is not None})


def asset_of(step: Step[ReleaseInputs], model_pool: str | None) -> dg.AssetsDefinition:
    scopes: dict[str, str] = {step_of(name).name: step_of(name).scope for name in step.needs}
    if step.scope != "home":
        scopes["release_membership"] = "release"
    matching = ("home", step.scope)

    @dg.asset(
        name=step.name,
        description=step.description,
        group_name="releases",
        partitions_def=SCOPES[step.scope],
        deps=[dg.AssetDep(name, partition_mapping=None if own in matching else ACROSS) for name, own in scopes.items()],
        code_version=str(step.version),
        io_manager_key=IO_MANAGER,
        retry_policy=RETRIES,
        backfill_policy=SCOPES[step.scope] and RUN_EACH,
        config_schema=REFIT if step.shortcut else {},
        pool=model_pool if step.uses_model else None,
    )
    def materialize(context: Context, workplace: Place):  # type: ignore[no-untyped-def]  # Dagster takes no union.
        stop_if_terminated(context)
        with retried_if_passing():
            partition = None if step.scope == "home" else partition_of(context)
            exact = context.op_execution_context.op_config.get("refit", False)
            if (task := _task_of(workplace.snapshot(), step, partition, exact)) is None:
                return dg.MaterializeResult(metadata={"skipped": "There is nothing to work on."})
            result = None if task.output.is_complete() else task.make()

        def store() -> None:
            with retried_if_passing():
                if result:
                    task.output.write(result)

        pending = Pending({step.name: task.output}, store, result is None, step.previews)
        return dg.Output(pending, data_version=dg.DataVersion(task.output.folder.name))

    return materialize


def stored_output(home: Home, asset: str, partition: str | None) -> Output:
    """Return where the IO manager finds an asset's partition."""
    if step := release_steps().get(asset):
        task = _task_of(Snapshot.live(home), step, partition)
        output = task.output if task else None
    else:
        output = (SessionSteps(home, session_of(home, str(partition))).listed() or {}).get(asset)
    if output and output.is_complete():
        return output
    raise dg.Failure(f"{asset} has no output for {partition or 'this home'}; materialize it first")


def _task_of(snapshot: Snapshot, step: Step, partition: str | None, exact: bool = False) -> ReleaseTask | None:
    release, against = releases_of(snapshot.home, partition) if partition else (None, None)
    return ReleaseSteps(snapshot).task(step, release, against, exact)
