"""A connection for SQL that a user wrote. DuckDB's own settings keep it from writing any file."""

import glob
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import pyarrow as pa
from fsspec import AbstractFileSystem

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError

PROTOCOL = "readonly"
PREFIX = f"{PROTOCOL}://"
FILE_NAME = re.compile(r"(?!.*://).*\.(csv|tsv|json|jsonl|ndjson|parquet)(\.gz|\.zst)?", re.IGNORECASE)
FILE_READER = re.compile(r"read_\w+|parquet_\w+|sniff_csv|glob", re.IGNORECASE)
# A temporary macro hides the built-in read_parquet from the catalog's views, whose text cannot be rewritten.
CONFINE = f"""
create temporary macro readonly_path
    (path varchar) as if(contains(path, '://'), path, '{PREFIX}' || path),
    (paths) as [if(contains(path, '://'), path, '{PREFIX}' || path) for path in paths];
create temporary macro read_parquet(paths, hive_partitioning := false, union_by_name := false) as table
    from system.main.read_parquet(
        readonly_path(paths), hive_partitioning := hive_partitioning, union_by_name := union_by_name
    );
set disabled_filesystems = 'LocalFileSystem';
set lock_configuration = true;
"""


def open_confined(path: Path) -> duckdb.DuckDBPyConnection:
    """DuckDB's `allowed_paths` would not do: COPY may overwrite whatever it lets the views read."""
    db = open_catalog(path)
    db.register_filesystem(ReadOnlyFiles())
    return db.execute(CONFINE)


def open_sealed(path: Path) -> duckdb.DuckDBPyConnection:
    """For a condition on the catalog's tables. No file can be read or written, so the views do not answer either."""
    return open_catalog(path).execute("set enable_external_access = false; set lock_configuration = true")


def clips_where(db: duckdb.DuckDBPyConnection, condition: str | None) -> pa.Table:
    try:
        expression = duckdb.SQLExpression(condition or "true")  # refuses all but one expression
        return db.table("clips").filter(expression).project("clip_id").to_arrow_table()
    except duckdb.Error as error:
        of_views = "it may not read files, as views do. In place of the view samples, use the table sampled_frames"
        cause = of_views if isinstance(error, duckdb.PermissionException) else error
        raise UsageError(f"--where is not a condition on the clips table: {cause}") from error


def with_readable_files(db: duckdb.DuckDBPyConnection, statement: str) -> str:
    """The statement, with the files that it names read through `ReadOnlyFiles`. This is a help, and no guard."""
    data = statement.encode()
    # DuckDB gives a tree only for a query, so the query of an EXPLAIN is looked for behind its first words.
    is_explain = [each.type for each in db.extract_statements(statement)] == [duckdb.StatementType.EXPLAIN]
    for start in [start for start, _ in duckdb.tokenize(statement)] if is_explain else [0]:
        tree = _parse(db, data[start:].decode())
        if not tree["error"]:
            redirected = json.dumps(_redirected(db, tree))
            if redirected != json.dumps(tree):
                return (
                    data[:start].decode() + db.execute("select json_deserialize_sql(?)", [redirected]).fetchall()[0][0]
                )
            break
    return statement


def _parse(db: duckdb.DuckDBPyConnection, query: str) -> dict[str, Any]:
    return json.loads(db.execute("select json_serialize_sql(?)", [query]).fetchall()[0][0])


def _redirected(db: duckdb.DuckDBPyConnection, node: Any) -> Any:
    if isinstance(node, list):
        return [_redirected(db, item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _redirected(db, value) for key, value in node.items()}
    if node.get("type") == "BASE_TABLE" and FILE_NAME.fullmatch(name := ".".join(node["qualified_name"]["path"])):
        node.update(catalog_name="", schema_name="", table_name=PREFIX + name, qualified_name={"path": [PREFIX + name]})
    elif node.get("type") == "TABLE_FUNCTION" and FILE_READER.fullmatch(node["function"]["function_name"]):
        call = node["function"]
        built_in = ["system", "main", call["function_name"]]  # the macro lacks most of read_parquet's options
        call.update(catalog="system", schema="main", qualified_name={"path": built_in})
        for paths in call["arguments"][:1]:
            wrapper = _parse(db, "select readonly_path(0)")["statements"][0]["node"]["select_list"][0]
            wrapper["arguments"][0]["expression"], paths["expression"] = paths["expression"], wrapper
    return node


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
    return Path(path.removeprefix(PREFIX)).expanduser()
