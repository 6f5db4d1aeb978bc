"""The assets that look across the sessions of a release."""

import dagster as dg

from gamerec_platform.orchestration.assets.sessions import Context, Place, embeddings, sync_audit
from gamerec_platform.orchestration.metadata import described, table_preview
from gamerec_platform.orchestration.partitions import PAIRS, RELEASES, across, releases_of
from gamerec_platform.pipeline.release_steps import ReleaseSteps, Step
from gamerec_platform.pipeline.snapshot import Snapshot

GROUP = "releases"


def _materialize(step: Step | None, preview: str, without: str) -> dg.MaterializeResult:
    if step is None:
        return dg.MaterializeResult(metadata={"skipped": without})
    reused = step.output.is_complete()
    table = step.ensure().table(preview)
    return described(
        step.output, reused, preview=table_preview(table.select([n for n in table.column_names if n != "embedding"]))
    )


@dg.asset(partitions_def=RELEASES, group_name=GROUP, deps=across(sync_audit))
def release_membership(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The sessions that were put in the release. The kept ones are the release, and the others its exclusions."""
    name, _ = releases_of(workplace.home, context.partition_key)
    snapshot = Snapshot.live(workplace.home)
    release, finished = snapshot.releases[name], snapshot.members(name)
    kept = sum(session.is_kept for session in finished)
    counts = {"kept": kept, "excluded": len(finished) - kept, "waiting": len(release.members) - len(finished)}
    return dg.MaterializeResult(metadata=counts | {"frozen": release.pins is not None})


@dg.asset(group_name=GROUP, deps=across(embeddings), kinds={"pytorch"})
def terrain_prompts(workplace: Place) -> dg.MaterializeResult:
    """Text embeddings of the terrain prompts, from the model that embedded the samples."""
    step = ReleaseSteps(Snapshot.live(workplace.home)).terrain_prompts()
    return _materialize(step, "terrain_prompts", "No session is embedded.")


@dg.asset(group_name=GROUP)
def reference_motion(workplace: Place) -> dg.MaterializeResult:
    """Motion windows of the reference trajectories that the settings name."""
    step = ReleaseSteps(Snapshot.live(workplace.home)).reference_motion()
    return _materialize(step, "reference_windows", "The settings name no reference trajectories.")


@dg.asset(partitions_def=RELEASES, group_name=GROUP, deps=[release_membership, *across(embeddings)])
def vendi_contributions(context: Context, workplace: Place) -> dg.MaterializeResult:
    """Leave-one-out Vendi scores of each title and session, similar titles, and near-duplicate sessions."""
    name, _ = releases_of(workplace.home, context.partition_key)
    step = ReleaseSteps(Snapshot.live(workplace.home)).contributions(name)
    return _materialize(step, "title_contributions", "No session of the release is embedded.")


@dg.asset(partitions_def=PAIRS, group_name=GROUP, deps=[terrain_prompts, *across(embeddings, release_membership)])
def coverage_maps(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The UMAP frame map and the scene coverage of a release, alone (`B`) or against another (`B@A`)."""
    step = ReleaseSteps(Snapshot.live(workplace.home)).coverage(*releases_of(workplace.home, context.partition_key))
    return _materialize(step, "coverage_maps", "No session of the release is embedded.")
