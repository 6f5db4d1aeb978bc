"""Dagster's SQLite event log opens the file anew for every event, which costs more than a short session does."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage

BUSY_FOR_S = 60


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """For a command only: the UI learns of new events when the file is closed."""
    storage = instance.event_log_storage
    if not isinstance(storage, ConsolidatedSqliteEventLogStorage):
        yield
        return
    engine = sqlalchemy.create_engine(storage._conn_string, connect_args={"timeout": BUSY_FOR_S}, max_overflow=-1)
    # With a write-ahead log, a power cut can then lose the last events, and never the file.
    sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("pragma synchronous = normal"))
    storage._connect = engine.begin  # type: ignore[method-assign]
    try:
        yield
    finally:
        del storage._connect
        engine.dispose()
