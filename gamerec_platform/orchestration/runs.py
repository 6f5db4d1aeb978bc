"""Dagster's record of runs: which are at work, which were killed, and which must be forgotten."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, AssetKeyTable

from gamerec_platform.orchestration.jobs import SESSION_JOB, SESSION_KEYS
from gamerec_platform.orchestration.partitions import SESSIONS

PARTITION_TAG, LAUNCHER_TAG = "dagster/partition", "gamerec/launcher"
COMMAND_LINE = "command line"
Status = dg.DagsterRunStatus
BEGUN = [Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(statuses=[Status.QUEUED, *BEGUN])))


def is_of_a_session(run: dg.DagsterRun) -> bool:
    """A run that was launched from the UI's graph belongs to none of our jobs."""
    return run.job_name == SESSION_JOB or bool(SESSION_KEYS.intersection(run.asset_selection or ()))


def fail_abandoned_runs(instance: dg.DagsterInstance, launcher: str | None) -> None:
    """For a launcher that is known to be gone; None is the UI. Its runs would hold their places for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=BEGUN)):
        if run.tags.get(LAUNCHER_TAG) == launcher:
            instance.report_run_failed(run, "The process that launched this run was killed.")


def forget_session(instance: dg.DagsterInstance, key: str) -> None:
    """Its partition and its runs, whose events hold previews of its frames."""
    runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: key}))
    run_ids = [run.run_id for run in runs if is_of_a_session(run)]  # a release may have the same key
    # Dagster keeps copies of events in two more tables, and has no call that clears them for one partition.
    with instance.event_log_storage.index_connection() as db:  # type: ignore[attr-defined]
        db.execute(AssetCheckExecutionsTable.delete().where(AssetCheckExecutionsTable.c.run_id.in_(run_ids)))
        latest = AssetKeyTable.update().where(AssetKeyTable.c.last_run_id.in_(run_ids))
        db.execute(latest.values(last_materialization=None, last_run_id=None))
        db.execute(AssetKeyTable.update().values(cached_status_data=None))
    for run_id in run_ids:
        instance.delete_run(run_id)
    assert SESSIONS.name
    instance.delete_dynamic_partition(SESSIONS.name, key)
    for file in Path(instance.root_directory).rglob("*.db"):  # SQLite leaves deleted rows in its free pages
        with closing(sqlite3.connect(file, timeout=60)) as db:
            db.executescript("vacuum; pragma wal_checkpoint(truncate)")
