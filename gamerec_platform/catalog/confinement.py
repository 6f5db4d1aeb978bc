"""A connection for SQL that a user wrote. DuckDB's own settings keep it from writing any file."""

import glob
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
from fsspec import AbstractFileSystem

from gamerec_platform.catalog.database import open_catalog

PROTOCOL = "readonly"
PREFIX = f"{PROTOCOL}://"
OPTIONS = "hive_partitioning := false, union_by_name := false"
PASSED_ON = "hive_partitioning := hive_partitioning, union_by_name := union_by_name"
# A temporary macro hides the built-in function, also from the catalog's views.
CONFINE = f"""
create temporary macro read_parquet
    (path varchar, {OPTIONS}) as table (from system.main.read_parquet('{PREFIX}' || path, {PASSED_ON})),
    (paths, {OPTIONS}) as table (from system.main.read_parquet(['{PREFIX}' || path for path in paths], {PASSED_ON}));
set disabled_filesystems = 'LocalFileSystem';
set lock_configuration = true;
"""


def open_confined(path: Path) -> duckdb.DuckDBPyConnection:
    """DuckDB's `allowed_paths` would not do: COPY may overwrite whatever it lets the views read."""
    db = open_catalog(path)
    db.register_filesystem(ReadOnlyFiles())
    return db.execute(CONFINE)


class ReadOnlyFiles(AbstractFileSystem):
    """The local files. The base class can change nothing."""

    protocol = PROTOCOL

    def open(self, path: str, mode: str = "rb", **_: Any) -> BinaryIO:
        if mode != "rb":
            raise PermissionError(f"{path} is read-only")
        return _local(path).open("rb")

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        file = _local(path)
        return {"name": path, "size": file.stat().st_size, "type": "directory" if file.is_dir() else "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(_local(path).stat().st_mtime, UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        if "\\" in path:  # see `file_pattern`
            return [path] if self.isfile(path) else []
        return sorted(glob.glob(str(_local(path)), recursive=True))  # noqa: PTH207


def _local(path: str) -> Path:
    return Path(path.replace(PREFIX, ""))  # a user may give read_parquet a path that has it already
