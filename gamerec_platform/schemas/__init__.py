"""The Arrow schema of every table that passes between stages. dbt_like_sql/ documents the columns that users see."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

TEXT, INT, BIG, REAL, FLAG = pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.bool_()
NAMES, VECTOR = pa.list_(TEXT), pa.list_(pa.float32())


def schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


def conform(shape: pa.Schema, columns: pa.Table | Mapping[str, Any], **constants: Any) -> pa.Table:
    """A table of exactly `shape`: `constants` fill whole columns, and columns that are not given are null."""
    given = columns if isinstance(columns, pa.Table) else pa.table(dict(columns))

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in constants:
            return pa.repeat(pa.scalar(constants[field.name], field.type), len(given))
        if field.name in given.column_names:
            return given[field.name].cast(field.type)
        return pa.nulls(len(given), field.type)

    return pa.table([column(field) for field in shape], schema=shape)
