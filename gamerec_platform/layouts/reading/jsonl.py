"""Logs with one JSON object a line, whether or not their fields are known in advance."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.reading.casting import STRAY_SHARE, cast_cells, connect, empty_table
from gamerec_platform.layouts.reading.fields import GAMEPAD_WORDS, USES_GAMEPAD, Field, Renames, missing
from gamerec_platform.layouts.reading.lines import MAX_NESTING, Lines, check_nesting
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.packed import PackedTable

_NAMES = """case when starts_with({0}, '[') then json_transform(try_cast({0} as json), '["varchar"]')
                 when not starts_with({0}, '{{') then [{0}] end"""
_NUMBER = "case when {0} is null then {0}_parsed else try_cast({0} as double) end"
_CASTS = {"names": _NAMES, "number": _NUMBER, "index": _NUMBER}
_NOT_AT_REST = r"""(?:[:\[,]\s*(?:-?[0-9.]*[1-9]|true)|\[\s*")"""
_INSIDE = (
    r"(?:\s*:\s*(?:\{(?:[^{}]|\{[^{}]*\})*(?:\{[^{}]*)?|\[[^\]]*)?)?"  # of the field's value, up to two levels deep
)
_GAMEPAD_IN_USE = rf'"\w*{GAMEPAD_WORDS}\w*"{_INSIDE}\s*{_NOT_AT_REST}'
# Of a log's rows. Where more lack a field, it goes by another name, and the log is refused.
MOST_LACKING, MOST_LACKING_OF_A_TYPE = STRAY_SHARE, 0.5
MAX_FIELDS = 256
_WHOLE = {"BIGINT", "UBIGINT"}


def each_parsed(
    db: duckdb.DuckDBPyConnection,
    chunks: Iterable[Lines],
    parse: Callable[[pa.Table], pa.Table],
    path: str,
    on_cut: Callable[[int], None],
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each chunk's lines, and what `parse` makes of them. A last line that a crash cut short is left out."""
    for chunk in (chunk for chunk in chunks if len(chunk.table)):
        lines, table = chunk.table, None
        long = lines.filter(pc.greater(pc.binary_length(lines["text"]), 4 * MAX_NESTING))
        openers = pc.add(pc.count_substring(long["text"], "{"), pc.count_substring(long["text"], "["))
        for row in long.filter(pc.greater(openers, MAX_NESTING)).to_pylist():
            check_nesting(row["text"].encode(), path, row["line"])
        if pc.all(pc.starts_with(lines["text"], "{")).as_py():
            with suppress(duckdb.InvalidInputException):  # it names no line, and looking for one is a second pass
                table = parse(lines)
        if table is None and len(lines := _whole_objects(db, chunk, path, on_cut)):
            table = parse(lines)
        if table is not None:
            yield lines, table


def _whole_objects(db: duckdb.DuckDBPyConnection, chunk: Lines, path: str, on_cut: Callable[[int], None]) -> pa.Table:
    is_object = "json_valid(text) and starts_with(ltrim(text, e' \\t'), '{')"
    for line, text in db.from_arrow(chunk.table).filter(f"not ({is_object})").order("line").limit(1).fetchall():
        if line != chunk.unfinished or not text.lstrip().startswith(("{", "\0")) or _holds_more(text):
            raise ContentError(path, f"is not one JSON object: {text.strip()[:60]!r}", line)
        on_cut(line)
        return chunk.table.slice(0, len(chunk.table) - 1)
    return chunk.table


def _holds_more(text: str) -> bool:
    """A whole object with something after it was not cut by a crash."""
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        return False
    return True


def parse_objects(
    chunks: Iterable[Lines],
    fields: Sequence[Field],
    path: str,
    renames: Renames,
    on_cut: Callable[[int], None],
    on_missing: Callable[[ContentError, int], None],
) -> PackedTable:
    """`line` and one column a field. The lines must be in lower case, which is how names match in any case.

    Where a few rows lack a field that they need, `on_missing` hears of the first, and how many there are.
    """
    cells = ", ".join(_cell(f"c{i}", field, renames) for i, field in enumerate(fields))
    objects = f"line, text, json_transform(text, {_literal(json.dumps(_structure(fields, renames)))}) as object"
    parts = [PackedTable.of(empty_table(fields))]
    first_lacking: dict[Field, ContentError] = {}
    with connect() as db:

        def parse(lines: pa.Table) -> pa.Table:
            rows = db.from_arrow(lines).project(objects).project(f"line, {cells}")
            return cast_cells(rows, fields, _CASTS, path, renames)

        for lines, table in each_parsed(db, chunks, parse, path, on_cut):
            parts.append(PackedTable.of(table))
            for field in (field for field in fields if field.need != "optional" and field not in first_lacking):
                if table[field.name].null_count and (lacks := _lacks(parts[-1], field)).any():
                    row = int(lacks.argmax())
                    cause = missing(field, renames, names_in(db, lines["text"][row].as_py()))
                    first_lacking[field] = ContentError(path, cause, lines["line"][row].as_py())
    rows = PackedTable.joined(parts)
    for field, error in first_lacking.items():
        count = int(_lacks(rows, field).sum())
        if field.need == "somewhere":
            if count == len(rows):
                raise error
        elif count > (MOST_LACKING_OF_A_TYPE if field.on_types else MOST_LACKING) * len(rows):
            raise error
        elif count:
            on_missing(error, count)
    return rows


def _lacks(rows: PackedTable, field: Field) -> np.ndarray:
    is_null = rows.flags(field.name, pc.is_null)
    return is_null & rows.is_in("type", field.on_types) if field.on_types else is_null


def _structure(fields: Sequence[Field], renames: Renames) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for field in sorted(fields, key=lambda field: -field.spelled(renames).count(".")):
        *parents, leaf = field.spelled(renames).split(".")
        node = root
        for name in parents:
            node = node.setdefault(name, {})
        node.setdefault(leaf, "double" if field.is_numeric else "varchar")
    return root


def _cell(column: str, field: Field, renames: Renames) -> str:
    """DuckDB reads a word as a null and `true` as 1. Only a number in such doubt is read again as text: it is slow."""
    if field == USES_GAMEPAD:
        return f"regexp_matches(text, {_literal(_GAMEPAD_IN_USE)})::varchar as {column}"
    names = field.spelled(renames).split(".")
    member = "object" + "".join(f"[{_literal(name)}]" for name in names)
    if field.kind in ("names", "numbers"):
        return f"{member}::varchar as {column}"
    if not field.is_numeric:
        return f"nullif({member}::varchar, '') as {column}"
    parsed, key = f"try_cast({member} as double)", _literal(f'"{names[-1]}"')
    has_flag = "contains(text, 'true') or contains(text, 'false')"
    is_doubtful = f"case when {parsed} is null then contains(text, {key}) when {parsed} in (0, 1) then {has_flag} end"
    text = f"json_extract_string(text, {_literal(json_pointer(names))})"
    return f"{parsed} as {column}_parsed, case when {is_doubtful} then {text} end as {column}"


def json_pointer(names: Iterable[str]) -> str:
    return "".join("/" + name.replace("~", "~0").replace("/", "~1") for name in names)


def _literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


def names_in(db: duckdb.DuckDBPyConnection, text: str) -> list[str]:
    keys = "select fullkey[3:] from json_tree(?) where type != 'OBJECT' and not contains(fullkey, '[') order by id"
    return [name.replace('"', "") for (name,) in db.execute(keys, [text]).fetchall()]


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
