"""Keep text in a CSV file as text: a spreadsheet runs what begins like a formula, unless an apostrophe comes first."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA, _ESCAPED = re.compile(r"^(\s*[=+\-@]|[\t\r])"), r"'\1"


def safe_cell(value: object) -> object:
    return _FORMULA.sub(_ESCAPED, value) if isinstance(value, str) else value


def safe_table(table: pa.Table) -> pa.Table:
    columns = [
        pc.replace_substring_regex(column, _FORMULA.pattern, _ESCAPED) if pa.types.is_string(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)
