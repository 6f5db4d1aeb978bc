"""Dagster's record of runs: which are ours, which are at work, and which were killed."""

from typing import Any

import dagster as dg

from gamerec_platform.steps.registry import all_steps, session_steps

PARTITION_TAG, LAUNCHER_TAG = "dagster/partition", "gamerec/launcher"
RANGE_TAG = "dagster/asset_partition_range_start"  # A backfill's run has a range of one in place of a partition.
COMMAND_LINE = "command line"
SESSION_JOB, BATCH_JOB, CATALOG_JOB = "session_job", "small_sessions_job", "catalog_job"
# Steps of one scope share a job, from which a run selects what it needs. These assets are no steps.
OTHER_JOBS = {
    "recordings": SESSION_JOB,
    "release_membership": "release_job",
    "catalog": CATALOG_JOB,
    "clip_selection": "selection_job",
    "dataset_card": "card_job",
    "training_export": "export_job",
    "publication": "publication_job",
}
Status = dg.DagsterRunStatus
BEGUN = [Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]


def jobs_by_asset() -> dict[str, str]:
    return OTHER_JOBS | {name: f"{step.scope}_job" for name, step in all_steps().items()}


def job_of(asset: str) -> str:
    return jobs_by_asset()[asset]


def session_keys() -> set[dg.AssetKey]:
    return set(map(dg.AssetKey, ("recordings", *session_steps())))


def partition_in(run: dg.DagsterRun) -> str | None:
    return run.tags.get(PARTITION_TAG) or run.tags.get(RANGE_TAG)


def partitions_in(run: dg.DagsterRun) -> set[str | None]:
    """Return the run's own partition, or those of a batch."""
    if run.job_name != BATCH_JOB:
        return {partition_in(run)}
    ops: Any = run.run_config["ops"]
    return {partition for op in ops.values() for partition in op["config"]["assets"]}


def jobs_of(run: Any) -> set[str | None]:
    """Return our jobs whose assets a run or a backfill makes, and None if it makes any of the user's own."""
    if run.job_name == BATCH_JOB:
        return {SESSION_JOB}
    ours = jobs_by_asset()
    if not run.asset_selection:
        return {run.job_name if run.job_name in ours.values() else None}
    # The catalog's models are made along with it.
    models = ("staging", "marts") if dg.AssetKey("catalog") in run.asset_selection else ()
    return {ours.get(key.to_user_string()) for key in run.asset_selection if key.path[0] not in models}


def is_of_a_session(run: dg.DagsterRun) -> bool:
    return SESSION_JOB in jobs_of(run)


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=[Status.QUEUED, *BEGUN])) if any(jobs_of(run))]


def latest_run_number(instance: dg.DagsterInstance, job: str, partition: str | None) -> int:
    """Return the storage id of the latest run that was for this partition alone, or 0."""
    tags = [{tag: partition} for tag in (PARTITION_TAG, RANGE_TAG)] if partition else [{}]
    records = (record for own in tags for record in instance.get_run_records(dg.RunsFilter(tags=own)))
    ours = (record for record in records if job in jobs_of(record.dagster_run))
    return max((record.storage_id for record in ours), default=0)


def is_backfilling(instance: dg.DagsterInstance) -> bool:
    """Return whether a backfill of our assets may still launch a run."""
    return any(each.status.value == "REQUESTED" and any(jobs_of(each)) for each in instance.get_backfills())


def fail_abandoned_runs(instance: dg.DagsterInstance, launcher: str | None) -> None:
    """Call this for a launcher that is known to be gone; None is the UI. Its runs would hold their places for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=BEGUN)):
        if run.tags.get(LAUNCHER_TAG) == launcher and all(jobs_of(run)):
            instance.report_run_failed(run, "The process that launched this run was killed.")
