"""Take every trace of a session out of Dagster's databases."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

import dagster as dg
import sqlalchemy as sql

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.orchestration.assets.sessions import check_evaluations
from gamerec_platform.orchestration.instance import POSTGRES_VARIABLE
from gamerec_platform.orchestration.partitions import SESSIONS
from gamerec_platform.orchestration.runs import session_keys
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import safe_name

# Dagster has no call that deletes a backfill, a tick, a check's result or an event without a run.
HISTORY = ("event_logs", "asset_event_tags", "asset_check_executions", "bulk_actions", "backfill_tags", "job_ticks")


def forget_session(instance: dg.DagsterInstance, session_id: str, remaining: Snapshot) -> None:
    """Its partition, its runs, whose events hold previews of its frames, and all other history that names it.

    Dagster keeps copies of events, which only a wipe of the whole asset clears. So the others are reported again.
    """
    key = safe_name(session_id)
    names = re.compile(rf"(?<![\w-])(?<![\w-]\.)({re.escape(key)}|{re.escape(session_id)})(?![\w-]|\.\w)")
    others = {asset: _latest_materializations(instance, asset, key) for asset in session_keys()}
    for run in instance.get_runs():
        if names.search(f"{[*run.tags.values()]} {run.run_config}"):  # A backfill's run has a range, and no partition.
            instance.delete_run(run.run_id)
    assert SESSIONS.name
    instance.delete_dynamic_partition(SESSIONS.name, key)
    instance.wipe_assets(list(others))
    for database in _databases(remaining.home):
        _delete_history(database, names, {key, session_id})
    for event in (event for events in others.values() for event in events.values()):
        instance.report_runless_asset_event(event)
    for session in remaining.sessions.values():
        if session.record.key in others[dg.AssetKey(AUDIT)]:
            for check in check_evaluations(session.record, session.outputs[AUDIT]):
                instance.report_runless_asset_event(check)
    for file in (remaining.home.path / "dagster").rglob("*.db"):
        with closing(sqlite3.connect(file, timeout=60)) as db:  # SQLite leaves deleted rows in its files.
            db.executescript("vacuum; pragma wal_checkpoint(truncate)")


def _databases(home: Home) -> Iterator[sql.Engine]:
    if home.settings.cluster:
        yield sql.create_engine(os.environ[POSTGRES_VARIABLE], poolclass=sql.NullPool)
    for file in (home.path / "dagster").rglob("*.db"):
        yield sql.create_engine(
            "sqlite://", creator=lambda file=file: sqlite3.connect(file, timeout=60), poolclass=sql.NullPool
        )


def _delete_history(database: sql.Engine, names: re.Pattern[str], spellings: set[str]) -> None:
    with database.begin() as db:
        found = sql.MetaData()
        found.reflect(db, only=lambda name, _: name in HISTORY, resolve_fks=False)
        for table in found.tables.values():
            texts = [column for column in table.columns if isinstance(column.type, sql.String)]
            may_name = sql.or_(*(column.contains(each, autoescape=True) for column in texts for each in spellings))
            for number, *values in db.execute(sql.select(table.c.id, *texts).where(may_name)).all():
                if any(names.search(value) for value in values if value):
                    db.execute(table.delete().where(table.c.id == number))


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
