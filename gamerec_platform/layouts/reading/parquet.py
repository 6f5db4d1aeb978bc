"""A supplier's Parquet tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gamerec_platform.layouts.reading.casting import TYPES
from gamerec_platform.layouts.reading.fields import EXPECTED, Field, Renames, missing
from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.source_reader import SourceReader

MAX_ROW_GROUP_BYTES = 8 << 30
TICKS_PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def parse_parquet(
    reader: SourceReader,
    fields: Sequence[Field],
    path: str,
    renames: Renames,
    where: Mapping[str, str] | None = None,
    keep_others: bool = False,
) -> pa.Table:
    return pa.concat_tables(parquet_parts(reader, fields, path, renames, where, keep_others))


def parquet_parts(
    reader: SourceReader,
    fields: Sequence[Field],
    path: str,
    renames: Renames,
    where: Mapping[str, str] | None = None,
    keep_others: bool = False,
) -> Iterator[pa.Table]:
    """One column a field, of the rows whose fields have the values in `where`. There is at least one part."""
    lacking = Counter[Field]()
    try:
        file = pq.ParquetFile(reader)
        present = (file.schema_arrow if keep_others else flat(file.schema_arrow.empty_table()).schema).names
        names = {name.strip().lower(): name for name in present}
        for field in (field for field in fields if field.need != "optional" and field.spelled(renames) not in names):
            raise ContentError(path, missing(field, renames, present))
        sources = {field: names[field.spelled(renames)] for field in fields if field.spelled(renames) in names}
        wanted = {sources[field]: value for field in sources if (value := (where or {}).get(field.name)) is not None}
        columns = None if keep_others else list(dict.fromkeys(sources.values()))
        batches = file.iter_batches(row_groups=_groups(file, wanted, path), columns=columns)
        tables = map(pa.table, batches)
        for table in chain([next(tables, file.schema_arrow.empty_table())], tables):
            for name, value in wanted.items():
                table = table.filter(pc.equal(table[name].cast(pa.string()), value))
            table = table if keep_others else flat(table)
            table.validate(full=True)
            typed = {f.name: typed_column(table, sources.get(f), replace(f, need="optional"), path) for f in fields}
            lacking.update({field: typed[field.name].null_count for field in fields if field.need == "always"})
            others = {name: table[name] for name in table.column_names if keep_others and name not in sources.values()}
            yield pa.table(others | typed)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if reader.failure or isinstance(error, MemoryError):
            raise
        raise ContentError(path, f"is not a readable Parquet table ({error})") from error
    for field, count in (+lacking).items():
        raise ContentError(path, f"column '{sources[field]}' has no value in {count} rows")


def flat(table: pa.Table) -> pa.Table:
    """With the members of structs as columns, named with dots."""
    return flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _groups(file: pq.ParquetFile, wanted: Mapping[str, str], path: str) -> list[int]:
    """The row groups whose statistics allow a match."""
    groups = []
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if group.total_byte_size > MAX_ROW_GROUP_BYTES:
            raise ContentError(
                path, f"has a row group of more than {MAX_ROW_GROUP_BYTES >> 30} GiB, which is the limit"
            )
        ranges = (
            (column.statistics.min, wanted[column.path_in_schema], column.statistics.max)
            for column in map(group.column, range(group.num_columns))
            if column.path_in_schema in wanted and column.statistics and column.statistics.has_min_max
        )
        if all(low <= value <= high for low, value, high in ranges if isinstance(low, str)):
            groups.append(index)
    return groups


def typed_column(table: pa.Table, name: str | None, field: Field, path: str) -> pa.ChunkedArray | pa.Array:
    if name is None:
        return pa.nulls(len(table), TYPES[field.kind])
    try:
        column = _reshaped(table[name], field).cast(TYPES[field.kind], safe=not field.key)
    except pa.ArrowException as error:
        named = f"'{name}'" + f" ({field.key})" * bool(field.key)
        raise ContentError(
            path, f"column {named} is {table[name].type}, which is not {EXPECTED[field.kind]}"
        ) from error
    if field.need == "always" and column.null_count:
        raise ContentError(path, f"column '{name}' has no value in {column.null_count} rows")
    return column


def _reshaped(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray | pa.Array:
    """For a mapping, which knows what a column means and not how it is stored."""
    kind = column.type
    if field.kind == "time" and (
        pa.types.is_temporal(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind)
    ):
        stamps = column if pa.types.is_temporal(kind) else column.cast(pa.timestamp("ns", "UTC"))
        return pc.divide(stamps.cast(pa.int64()).cast(pa.float64(), safe=False), TICKS_PER_S[stamps.type.unit])
    if field.key and field.kind == "names" and not pa.types.is_nested(kind):
        return pc.split_pattern(column.cast(pa.string()), "|")
    if field.kind != "numbers":
        return column
    values, offsets = column.combine_chunks(), np.arange(len(column) + 1)
    while pa.types.is_nested(values.type):
        offsets = np.append(0, np.cumsum(pc.list_value_length(values).fill_null(0)))[offsets]
        values = pc.list_flatten(values)
    return pa.ListArray.from_arrays(
        offsets, values.cast(pa.float64(), safe=False), mask=column.combine_chunks().is_null()
    )
