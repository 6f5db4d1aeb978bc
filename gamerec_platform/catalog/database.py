"""The catalog as a file: opening it, and replacing it without ever leaving a broken one."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock

from gamerec_platform.catalog.quoting import identifier, literal
from gamerec_platform.errors import StepError, UsageError

STORAGE_VERSION = "v1.0.0"  # so that analysts with an older client can open the file
MEMORY_LIMIT = "2GB"  # DuckDB spills to disk beyond this


def open_catalog(path: Path) -> duckdb.DuckDBPyConnection:
    """A read-only connection that never downloads an extension."""
    if not path.is_file():
        raise UsageError(f"there is no catalog at {path}; `gamerec run` builds it")
    # Connecting to the path itself would give the replaced file, for as long as this process has that one open.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        db.execute(f"attach {literal(path)} as catalog (read_only); use catalog; detach memory")
    except duckdb.Error as error:
        raise StepError(f"cannot open {path}: {error}") from error
    db.execute("set enable_progress_bar = false")
    return db


@contextmanager
def replacing(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to an empty database, which takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    workshop = path.with_name(f".{path.name}.build")
    with FileLock(path.with_name(f".{path.name}.lock")):
        shutil.rmtree(workshop, ignore_errors=True)  # left by a build that was killed
        workshop.mkdir()
        draft = workshop / "draft.duckdb"
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(workshop / "spill"),
        }
        try:
            with duckdb.connect(config=config) as db:
                db.execute("set enable_progress_bar = false")
                db.execute(f"attach {literal(draft)} as draft (storage_version {literal(STORAGE_VERSION)}); use draft")
                yield db
                db.execute("checkpoint draft")
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            # DuckDB would replay the old file's log onto the new one.
            path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
            draft.replace(path)
        finally:
            shutil.rmtree(workshop, ignore_errors=True)


def write_comments(
    db: duckdb.DuckDBPyConnection, kind: str, name: str, description: str, columns: Mapping[str, str]
) -> None:
    statements = [f"comment on {kind} {identifier(name)} is {literal(description)}"] + [
        f"comment on column {identifier(name)}.{identifier(column)} is {literal(comment)}"
        for column, comment in columns.items()
    ]
    db.execute(";".join(statements))


def copy_tables(path: Path, target: Path) -> None:
    """Writes the catalog without its views, which point at local files, so that the copy answers anywhere."""
    with replacing(target) as db:
        db.execute(f"attach {literal(path)} as original (read_only)")
        tables = db.execute(
            """select table_name, tables.comment, map(list(column_name), list(columns.comment))
               from duckdb_tables() as tables join duckdb_columns() as columns using (database_name, table_name)
               where database_name = 'original' group by all order by table_name"""
        ).fetchall()
        db.begin()
        for name, description, columns in tables:
            db.execute(f"create table {identifier(name)} as from original.main.{identifier(name)}")
            write_comments(db, "table", name, description, columns)
        db.commit()
