"""Logs with one JSON object a line."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.errors import ContentError
from gamerec_platform.layouts.reading.casting import cast_cells, connect, empty_table
from gamerec_platform.layouts.reading.fields import Field, Renames, missing
from gamerec_platform.layouts.reading.lines import MAX_NESTING, Lines, check_nesting

_NAMES = """case when starts_with({0}, '[') then json_transform(try_cast({0} as json), '["varchar"]')
                 when not starts_with({0}, '{{') then [{0}] end"""


def whole_objects(
    db: duckdb.DuckDBPyConnection, chunks: Iterable[Lines], path: str, on_cut: Callable[[int], None]
) -> Iterator[pa.Table]:
    """The chunks, once every line is known to be an object. A last line that a crash cut short is left out."""
    for chunk in chunks:
        table = chunk.table
        long = table.filter(pc.greater(pc.binary_length(table["text"]), 4 * MAX_NESTING))
        openers = pc.add(pc.count_substring(long["text"], "{"), pc.count_substring(long["text"], "["))
        for row in long.filter(pc.greater(openers, MAX_NESTING)).to_pylist():
            check_nesting(row["text"].encode(), path, row["line"])
        is_object = "json_valid(text) and (starts_with(text, '{') or starts_with(ltrim(text, e' \\t'), '{'))"
        for line, text in db.from_arrow(table).filter(f"not ({is_object})").order("line").limit(1).fetchall():
            if line != chunk.unfinished or not text.lstrip().startswith(("{", "\0")) or _holds_more(text):
                raise ContentError(path, f"is not one JSON object: {text.strip()[:60]!r}", line)
            on_cut(line)
            table = table.slice(0, len(table) - 1)
        if len(table):
            yield table


def _holds_more(text: str) -> bool:
    """A whole object with something after it was not cut by a crash."""
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        return False
    return True


def parse_objects(
    chunks: Iterable[Lines], fields: Sequence[Field], path: str, renames: Renames, on_cut: Callable[[int], None]
) -> pa.Table:
    """`line` and one column a field. The lines must be in lower case, which is how names match in any case."""
    paths = [field.spelled(renames).split(".") for field in fields]
    cells = ", ".join(f"{_member(names)} as c{i}" for i, names in enumerate(paths))
    parse = f"line, json_transform(text, {duckdb.ConstantExpression(json.dumps(_structure(paths)))}) as object"
    parts = [empty_table(fields)]
    unseen: dict[Field, ContentError] = {}
    seen: set[Field] = set()
    with connect() as db:
        for lines in whole_objects(db, chunks, path, on_cut):
            rows = db.from_arrow(lines).project(parse).project(f"line, {cells}")
            parts.append(table := cast_cells(rows, fields, {"names": _NAMES}, path, renames))
            for field in (field for field in fields if field.need != "optional" and field not in seen):
                applies = pc.is_in(table["type"], pa.array(field.on_types)) if field.on_types else pa.scalar(True)
                if field.need == "somewhere" and pc.any(pc.and_(applies, pc.is_valid(table[field.name]))).as_py():
                    seen.add(field)
                elif (row := pc.index(pc.and_(applies, pc.is_null(table[field.name])), True).as_py()) >= 0:
                    cause = missing(field, renames, _names_in(db, lines["text"][row].as_py()))
                    error = unseen.setdefault(field, ContentError(path, cause, lines["line"][row].as_py()))
                    if field.need == "always":
                        raise error
    for field, error in unseen.items():
        if field not in seen:
            raise error
    return pa.concat_tables(parts)


def _structure(paths: Iterable[list[str]]) -> dict[str, Any]:
    """Every value is taken as text, because DuckDB would turn one of the wrong type into a silent null."""
    root: dict[str, Any] = {}
    for *parents, leaf in sorted(paths, key=len, reverse=True):
        node = root
        for name in parents:
            node = node.setdefault(name, {})
        node.setdefault(leaf, "varchar")
    return root


def _member(names: list[str]) -> str:
    return "object" + "".join(f"[{duckdb.ConstantExpression(name)}]" for name in names) + "::varchar"


def _names_in(db: duckdb.DuckDBPyConnection, text: str) -> list[str]:
    keys = "select fullkey[3:] from json_tree(?) where type != 'OBJECT' and not contains(fullkey, '[') order by id"
    return [name.replace('"', "") for (name,) in db.execute(keys, [text]).fetchall()]
