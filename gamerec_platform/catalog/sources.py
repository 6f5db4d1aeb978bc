"""Turn a source of the SQL models, which is an Arrow table or Parquet files, into SQL."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.catalog.database import file_pattern, identifier
from gamerec_platform.model import schemas
from gamerec_platform.model.schemas import TELEMETRY, TELEMETRY_PREFIX


@dataclass(frozen=True)
class KnownFiles:
    """Parquet files, with what it would take the opening of each to find out."""

    paths: Sequence[Path]
    rows: int
    have_every_column: bool


Sources = Mapping[str, Sequence[Path] | KnownFiles | pa.Table]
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
    given, may_lack_columns = sources.get(name, ()), name in GROWN
    if isinstance(given, KnownFiles):
        may_lack_columns, given = not given.have_every_column, given.paths
    if len(given) == 0:
        return _empty(db, shape or (TELEMETRY if name.startswith(TELEMETRY_PREFIX) else SCHEMAS[name]))
    if isinstance(given, pa.Table):
        db.register(f"source_{name}", given)
        return identifier(f"source_{name}")
    if may_lack_columns:
        by_columns = defaultdict(list)
        for path in _in_order(given):
            by_columns[tuple(pq.read_schema(path).names)].append(path)
        if list(by_columns) != [tuple(SCHEMAS[name].names)]:
            parts = [_empty(db, SCHEMAS[name]), *(_parquet(paths, False) for paths in by_columns.values())]
            return f"({' union all by name '.join(parts)})"
    return _parquet(given, union_by_name)


def have_every_column(name: str, paths: Iterable[Path]) -> bool:
    return name not in GROWN or all(pq.read_schema(path).names == SCHEMAS[name].names for path in paths)


def _in_order(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.parts)  # It is the order of the paths themselves, and far quicker.


def _parquet(given: Sequence[Path], union_by_name: bool) -> str:
    # DuckDB would read `key=value` folders as columns.
    paths = ", ".join(map(file_pattern, _in_order(given)))
    return f"(from read_parquet([{paths}], hive_partitioning = false, union_by_name = {union_by_name}))"


def _empty(db: duckdb.DuckDBPyConnection, shape: pa.Schema) -> str:
    types = db.from_arrow(shape.empty_table()).types
    columns = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in zip(shape.names, types, strict=True))
    return f"(select {columns} where false)"
