"""Dagster's record of runs: which are ours, which are at work, which were killed, and which must be forgotten."""

import dagster as dg

from gamerec_platform.orchestration.assets.sessions import audit_checks
from gamerec_platform.orchestration.partitions import SESSIONS
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.steps import AUDIT, session_steps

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


def forget_session(instance: dg.DagsterInstance, key: str, remaining: Snapshot) -> None:
    """Its partition and its runs, whose events hold previews of its frames.

    Dagster keeps copies of events, which only a wipe of the whole asset clears. So the others are reported again.
    """
    for run in filter(is_of_a_session, instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: key}))):
        instance.delete_run(run.run_id)
    assert SESSIONS.name
    instance.delete_dynamic_partition(SESSIONS.name, key)
    others = {asset: _latest_materializations(instance, asset, key) for asset in session_keys()}
    instance.wipe_assets(list(others))
    for event in (event for events in others.values() for event in events.values()):
        instance.report_runless_asset_event(event)
    for name, session in remaining.sessions.items():
        if session.record.key in others[dg.AssetKey(AUDIT)]:
            for check in audit_checks(name, session.outputs[AUDIT]):
                instance.report_runless_asset_event(
                    dg.AssetCheckEvaluation(
                        dg.AssetKey(AUDIT),
                        str(check.check_name),
                        check.passed,
                        check.metadata,
                        severity=check.severity,
                        description=check.description,
                        partition=session.record.key,
                    )
                )


def _latest_materializations(
    instance: dg.DagsterInstance, asset: dg.AssetKey, but: str
) -> dict[str | None, dg.AssetMaterialization]:
    latest, cursor = dict[str | None, dg.AssetMaterialization](), None
    while True:
        page = instance.fetch_materializations(asset, limit=1000, cursor=cursor, ascending=True)
        events = filter(None, (record.asset_materialization for record in page.records))
        latest |= {event.partition: event for event in events if event.partition != but}
        if not page.has_more:
            return latest
        cursor = page.cursor
