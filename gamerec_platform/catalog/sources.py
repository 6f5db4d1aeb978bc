"""Turn a source of the SQL models, which is an Arrow table or Parquet files, into SQL."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.catalog.database import file_pattern, identifier
from gamerec_platform.model import schemas
from gamerec_platform.model.schemas import TELEMETRY, TELEMETRY_PREFIX

Sources = Mapping[str, Sequence[Path] | pa.Table]
# Their files lack some columns where an earlier release wrote them.
GROWN = (
    "audits",
    "clip_spans",
    "coverage_maps",
    "frames",
    "motion_windows",
    "reference_windows",
    "title_contributions",
)
SCHEMAS = {name.lower(): shape for name, shape in vars(schemas).items() if isinstance(shape, pa.Schema)}


def relation(
    db: duckdb.DuckDBPyConnection, sources: Sources, name: str, *, union_by_name: bool, shape: pa.Schema | None = None
) -> str:
    """SQL for one source. Unless the source is an Arrow table, it can be stored in a view."""
    given = sources.get(name, ())
    if len(given) == 0:
        return _empty(db, shape or (TELEMETRY if name.startswith(TELEMETRY_PREFIX) else SCHEMAS[name]))
    if isinstance(given, pa.Table):
        db.register(f"source_{name}", given)
        return identifier(f"source_{name}")
    if name in GROWN:
        by_columns = defaultdict(list)
        for path in sorted(given):
            by_columns[tuple(pq.read_schema(path).names)].append(path)
        if list(by_columns) != [tuple(SCHEMAS[name].names)]:
            parts = [_empty(db, SCHEMAS[name]), *(_parquet(paths, False) for paths in by_columns.values())]
            return f"({' union all by name '.join(parts)})"
    return _parquet(given, union_by_name)


def _parquet(given: Sequence[Path], union_by_name: bool) -> str:
    # DuckDB would read `key=value` folders as columns.
    paths = ", ".join(map(file_pattern, sorted(given)))
    return f"(from read_parquet([{paths}], hive_partitioning = false, union_by_name = {union_by_name}))"


def _empty(db: duckdb.DuckDBPyConnection, shape: pa.Schema) -> str:
    types = db.from_arrow(shape.empty_table()).types
    columns = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in zip(shape.names, types, strict=True))
    return f"(select {columns} where false)"
