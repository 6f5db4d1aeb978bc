"""The catalog as a file: opening it, and replacing it without ever leaving a broken one."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock

from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.store.location import without


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_pattern(path: Path) -> str:
    """DuckDB reads every path as a pattern. None can match a backslash, and it then tries the text as it stands."""
    return literal(path if "\\" in path.as_posix() else glob.escape(str(path)))


STORAGE_VERSION = "v1.0.0"  # Analysts with a client from 1.1 on can open such a file.
MEMORY_LIMIT = "2GB"  # DuckDB spills to disk beyond this
UNREADABLE = re.compile(r"\\")  # DuckDB takes a backslash for a slash
UNWRITABLE = re.compile(r"[\\?]")  # and it puts the log of `a?b/c` in `a.wal?b/c`, by whichever alias it is named


def open_catalog(path: Path) -> duckdb.DuckDBPyConnection:
    """A read-only connection that never downloads an extension."""
    if not path.is_file():
        raise UsageError(f"there is no catalog at {path}; `gamerec run` builds it")
    # Connecting to the path itself would give the replaced file, for as long as this process has that one open.
    # By default it would spill into the working folder.
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    try:
        attach(db, path, "catalog")
        db.execute("use catalog; detach memory")
    except duckdb.Error as error:
        raise StepError(f"cannot open {path}: {error}") from error
    db.execute("set enable_progress_bar = false")
    return db


def attach(db: duckdb.DuckDBPyConnection, path: Path, name: str) -> None:
    with without(UNREADABLE, path.parent) as folder:
        db.execute(f"attach {literal(folder / path.name)} as {name} (read_only)")


@contextmanager
def replacing(path: Path, from_a_copy: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a new database, which takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    workshop = path.with_name(f".{path.name}.build")
    with FileLock(path.with_name(f".{path.name}.lock")), ExitStack() as scratch:
        shutil.rmtree(workshop, ignore_errors=True)  # left by a build that was killed
        workshop.mkdir()
        draft = finished = workshop / "draft.duckdb"
        if UNWRITABLE.search(draft.resolve().as_posix()):
            draft = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="gamerec-catalog-"))) / draft.name
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(workshop / "spill"),
        }
        try:
            if from_a_copy:
                shutil.copyfile(path, draft)
            with duckdb.connect(config=config) as db:
                db.execute("set enable_progress_bar = false")
                db.execute(f"attach {literal(draft)} as draft (storage_version {literal(STORAGE_VERSION)}); use draft")
                yield db
                db.execute("checkpoint draft")
            shutil.move(draft, finished)
            with finished.open("rb+") as file:
                os.fsync(file.fileno())
            # DuckDB would replay the old file's log onto the new one.
            path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
            finished.replace(path)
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
        attach(db, path, "original")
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
