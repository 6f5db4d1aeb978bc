"""Dagster's record of runs: which are ours, which are at work, and which were killed."""

import dagster as dg

from gamerec_platform.steps import session_steps

PARTITION_TAG, LAUNCHER_TAG = "dagster/partition", "gamerec/launcher"
COMMAND_LINE = "command line"
SESSION_JOB = "session_job"
# One job for each kind of partition. A run selects the assets that it needs from its job.
OTHER_JOBS = {
    "references_job": ("terrain_prompts", "reference_motion"),
    "release_job": ("release_membership", "vendi_contributions"),
    "coverage_job": ("coverage_maps",),
    "selection_job": ("clip_selection",),
    "catalog_job": ("catalog",),
    "card_job": ("dataset_card",),
    "export_job": ("training_export",),
}
Status = dg.DagsterRunStatus
BEGUN = [Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]


def job_of(asset: str) -> str:
    return next((job for job, assets in OTHER_JOBS.items() if asset in assets), SESSION_JOB)


def session_keys() -> set[dg.AssetKey]:
    return set(map(dg.AssetKey, ("recordings", *session_steps())))


def jobs_of(run: dg.DagsterRun) -> set[str | None]:
    """Our jobs whose assets a run makes, and None if it makes any of the user's own."""
    if not run.asset_selection:
        return {run.job_name if run.job_name in (SESSION_JOB, *OTHER_JOBS) else None}
    ours = dict.fromkeys(session_keys(), SESSION_JOB)
    ours |= {dg.AssetKey(asset): job for job, assets in OTHER_JOBS.items() for asset in assets}
    # The catalog's models are made along with it.
    models = ("staging", "marts") if dg.AssetKey("catalog") in run.asset_selection else ()
    return {ours.get(key) for key in run.asset_selection if key.path[0] not in models}


def is_of_a_session(run: dg.DagsterRun) -> bool:
    return SESSION_JOB in jobs_of(run)


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=[Status.QUEUED, *BEGUN])) if any(jobs_of(run))]


def fail_abandoned_runs(instance: dg.DagsterInstance, launcher: str | None) -> None:
    """For a launcher that is known to be gone; None is the UI. Its runs would hold their places for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=BEGUN)):
        if run.tags.get(LAUNCHER_TAG) == launcher and all(jobs_of(run)):
            instance.report_run_failed(run, "The process that launched this run was killed.")
