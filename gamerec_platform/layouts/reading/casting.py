"""Turn columns of text into typed columns, and name the first cell that is not what it should be."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.reading.fields import Field, Renames, wrong
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError

STRAY_SHARE = 0.05
TYPES = {
    "number": pa.float64(),
    "index": pa.int64(),
    "text": pa.string(),
    "flag": pa.bool_(),
    "names": pa.list_(pa.string()),
    "numbers": pa.list_(pa.float64()),
    "time": pa.float64(),
}
# In any brackets, however they nest. What is no number is null, and a flag is 0 or 1.
NUMBERS = r"""list_transform(regexp_extract_all({0}, '[^\s,;|()\[\]"]+'),
    lambda n: coalesce(try_cast(n as double), case lower(n) when 'true' then 1 when 'false' then 0 end))"""
CASTS = {
    "number": "try_cast({0} as double)",
    "index": "try_cast({0} as double)",
    "text": "{0}",
    "flag": "try_cast(trim({0}) as boolean)",
    "numbers": NUMBERS,
    "time": "coalesce(try_cast({0} as double), epoch(try_cast(upper({0}) as timestamptz)))",
}


def connect() -> duckdb.DuckDBPyConnection:
    return _database().cursor()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # By default it would spill into the working folder.
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1, "temp_directory": ""})
    return db.execute("set global TimeZone = 'UTC'")


def empty_table(fields: Sequence[Field]) -> pa.Table:
    return pa.schema([("line", pa.int64()), *((field.name, TYPES[field.kind]) for field in fields)]).empty_table()


def cast_cells(
    cells: duckdb.DuckDBPyRelation,
    fields: Sequence[Field],
    casts: Mapping[str, str],
    path: str,
    renames: Renames,
) -> pa.Table:
    """`cells` has `line`, and the text of field i as `c<i>`. `casts` adds to, or replaces, the SQL for each kind."""
    values = [(CASTS | dict(casts))[field.kind].format(f"c{i}") for i, field in enumerate(fields)]
    faults = " ".join(f"when c{i} is not null and v{i} is null then [{i}::varchar, c{i}]" for i in range(len(fields)))
    named = ", ".join(f"{value} as v{i}" for i, value in enumerate(values))
    table = cells.project(f"line, {named}, case {faults} end as fault").to_arrow_table()
    if table["fault"].null_count < len(table):
        first = table.filter(pc.is_valid(table["fault"])).slice(0, 1).to_pylist()[0]
        raise ContentError(path, wrong(fields[int(first["fault"][0])], renames, first["fault"][1]), first["line"])

    def refuse(field: Field) -> Callable[[int, object], ContentError]:
        return lambda row, value: ContentError(path, bad_index(field, renames, value), table["line"][row].as_py())

    columns = {field.name: settle(table[f"v{i}"], field, refuse(field)) for i, field in enumerate(fields)}
    return pa.table({"line": table["line"], **columns})


def settle(column: pa.ChunkedArray, field: Field, refuse: Callable[[int, object], ContentError]) -> pa.ChunkedArray:
    """An index is whole and within the limit, or null."""
    if field.kind == "index":
        column = pc.if_else(pc.is_finite(column), column, None)
        bad = pc.or_(pc.not_equal(pc.floor(column), column), pc.greater(pc.abs(column), MAX_FRAMES))
        if (pc.sum(bad).as_py() or 0) <= STRAY_SHARE * len(column):  # a few rows then lack their index
            column = pc.if_else(bad, None, column)
        elif (row := pc.index(bad, True).as_py()) >= 0:
            raise refuse(row, f"{column[row].as_py():.15g}")
    return column.cast(TYPES[field.kind])


def bad_index(field: Field, renames: Renames, value: object) -> str:
    return f"{wrong(field, renames, value)} within the limit of {MAX_FRAMES:,}"
