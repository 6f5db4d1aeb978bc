"""JSON-lines logs whose fields are not known in advance."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import duckdb
import pyarrow as pa

from gamerec_platform.errors import ContentError
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.layouts.reading.jsonl import each_parsed, json_pointer
from gamerec_platform.layouts.reading.lines import Lines

MAX_FIELDS = 256
_WHOLE = {"BIGINT", "UBIGINT"}


def parse_any_objects(chunks: Iterable[Lines], path: str, on_cut: Callable[[int], None]) -> pa.Table:
    """One column for each top-level field. One that is nested, or changes its type, becomes text."""
    kinds: dict[str, set[str]] = defaultdict(set)
    with connect() as db:

        def parse(lines: pa.Table) -> pa.Table:
            rows = db.from_arrow(lines)
            spellings: dict[str, dict[str, None]] = defaultdict(dict)
            for (shape,) in rows.project("json_structure(text) as shape").distinct().order("shape").fetchall():
                structure = json.loads(shape)  # an empty object's is "JSON"
                for key, kind in structure.items() if isinstance(structure, dict) else ():
                    kinds[column_name(key)].add(kind if isinstance(kind, str) else "JSON")
                    spellings[column_name(key)][key] = None
                if len(kinds) > MAX_FIELDS:
                    raise ContentError(path, f"has more than {MAX_FIELDS} fields, which is the limit")
            return _texts(rows, spellings) if spellings else pa.table({})

        parts = [table for _, table in each_parsed(db, chunks, parse, path, on_cut)]
    if not parts:
        return pa.table({})
    texts = pa.concat_tables(parts, promote_options="default")
    return pa.table({name: _typed(texts[name], kind - {"NULL"}) for name, kind in kinds.items()})


def _texts(rows: duckdb.DuckDBPyRelation, spellings: dict[str, dict[str, None]]) -> pa.Table:
    keys = [key for spelled in spellings.values() for key in spelled]
    pointers = duckdb.ConstantExpression([json_pointer([key]) for key in keys])
    columns = (
        f'coalesce({", ".join(f"cells[{keys.index(key) + 1}]" for key in spelled)}) as "{name}"'
        for name, spelled in spellings.items()
    )
    return rows.project(f"json_extract_string(text, {pointers}) as cells").project(", ".join(columns)).to_arrow_table()


def column_name(key: str) -> str:
    return re.sub(r"\W+", "_", key.strip().lower()) or "unnamed"


def _typed(texts: pa.ChunkedArray, kinds: set[str]) -> pa.ChunkedArray:
    if kinds == {"BOOLEAN"}:
        return texts.cast(pa.bool_())
    if kinds and kinds <= _WHOLE:
        try:
            return texts.cast(pa.int64())
        except pa.ArrowInvalid:  # 64-bit ids, which a float would round
            return texts
    return texts.cast(pa.float64()) if kinds and kinds <= _WHOLE | {"DOUBLE"} else texts
