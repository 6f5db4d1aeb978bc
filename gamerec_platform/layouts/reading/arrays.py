"""Logs that name no field in each row: NumPy arrays, lines of bare numbers, and whole JSON documents."""

import math
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.reading.casting import cast_cells, connect, empty_table
from gamerec_platform.layouts.reading.fields import Field, Renames, listed, missing
from gamerec_platform.layouts.reading.jsonl import json_pointer
from gamerec_platform.layouts.reading.lines import NOT_UTF8, Lines, check_nesting
from gamerec_platform.layouts.reading.manifests import parse_json
from gamerec_platform.layouts.reading.parquet import flat, typed_column
from gamerec_platform.media.stills import ARRAY_SUFFIXES, array_header
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import ROW
from gamerec_platform.store.source_reader import SourceReader

MAX_ARRAY_BYTES, MAX_JSON_BYTES = 1 << 30, 128 << 20
LINES_A_CHUNK = 200_000
INDEX = "index"  # the key of a row, in a JSON object that is keyed "0", "1" and so on
_STARTS_WITH_A_NUMBER = r'(?i)^[\s"(\[]*(?:[-+]?\.?\d|nan\b)'


def typed_table(table: pa.Table, fields: Sequence[Field], path: str, renames: Renames) -> pa.Table:
    table = flat(table)
    names = {name.strip().lower(): name for name in table.column_names}
    for field in (field for field in fields if field.need != "optional" and field.spelled(renames) not in names):
        raise ContentError(path, missing(field, renames, table.column_names))
    return pa.table({f.name: typed_column(table, names.get(f.spelled(renames)), f, path) for f in fields})


def _array(file: IO[bytes]) -> np.ndarray:
    shape, is_fortran, kind = array_header(file)
    if kind.hasobject:
        raise ValueError("it holds pickled objects, which are code")
    if (size := math.prod(shape) * kind.itemsize) > MAX_ARRAY_BYTES:
        raise ValueError(f"it holds more than {MAX_ARRAY_BYTES >> 30} GiB, which is the limit")
    if len(data := file.read(size)) < size:
        raise ValueError("it is cut short")
    return np.frombuffer(data, kind).reshape(shape, order="F" if is_fortran else "C")


def read_arrays(file: Any, path: str, wanted: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """An archive's members or a record's fields by name; else the whole as `row`. Members not wanted are empty."""
    try:
        if not path.lower().endswith(".npz"):
            whole = _array(file)
            return {name: whole[name] for name in whole.dtype.names} if whole.dtype.names else {ROW: whole}
        with zipfile.ZipFile(file) as archive:
            names = {name.removesuffix(".npy"): name for name in archive.namelist()}
            is_read = {name: wanted is None or name.lower() in wanted for name in names}
            return {name: _array(archive.open(names[name])) if is_read[name] else np.zeros(0) for name in names}
    except (ValueError, SyntaxError, EOFError, zipfile.BadZipFile) as error:
        raise ContentError(path, f"is not a readable NumPy file ({error})") from error


def array_column(values: np.ndarray) -> pa.Array:
    values = values.astype(values.dtype.newbyteorder("="))
    if values.ndim == 1:
        return pa.array(values)
    return pa.ListArray.from_arrays(np.arange(len(values) + 1) * math.prod(values.shape[1:]), values.ravel())


def parse_arrays(reader: SourceReader, fields: Sequence[Field], path: str, renames: Renames) -> pa.Table:
    wanted = {field.spelled(renames) for field in fields}
    arrays = read_arrays(reader, path, wanted)
    for field in (f for f in fields if f.need != "optional" and f.spelled(renames) not in map(str.lower, arrays)):
        raise ContentError(path, missing(field, renames, arrays))
    arrays = {name: values for name, values in arrays.items() if name.lower() in wanted}
    length = _one_length({name: len(values) for name, values in arrays.items() if values.ndim}, path)
    try:
        columns = {name: array_column(v if v.ndim else np.full(length, v)) for name, v in arrays.items()}
    except pa.ArrowException as error:
        raise ContentError(path, f"holds values that are neither numbers nor text ({error})") from error
    return typed_table(pa.table(columns), fields, path, renames)


def _one_length(lengths: Mapping[str, int], path: str) -> int:
    if len({*lengths.values()}) > 1:
        raise ContentError(
            path, f"has lists of different lengths: {listed([f'{n} in {k}' for k, n in lengths.items()])}"
        )
    return next(iter(lengths.values()), 1)


def numbers_in_file(file: IO[bytes] | SourceReader, path: str) -> np.ndarray:
    """All of a small file's, such as one matrix."""
    try:
        if path.lower().endswith(ARRAY_SUFFIXES):
            return np.concatenate([values.ravel() for values in read_arrays(file, path).values()], dtype=float)
        lines = (line for line in file.read().decode("utf-8-sig").splitlines() if re.match(_STARTS_WITH_A_NUMBER, line))
        return np.array(re.findall(r'[^\s,;|()\[\]"]+', " ".join(lines)), float)
    except UnicodeError as error:
        raise ContentError(path, NOT_UTF8) from error
    except (ValueError, TypeError) as error:
        raise ContentError(path, f"holds more than numbers ({error})") from error


def parse_bare(
    chunks: Iterable[Lines], fields: Sequence[Field], path: str, renames: Renames, on_cut: Callable[[int], None]
) -> pa.Table:
    """Each line of numbers is a `row`. Any other is a title, a header or a comment."""
    parts, unfinished = [empty_table(fields)], None
    # Where semicolons or tabs part the numbers and no point is seen, a comma is the decimal mark.
    text = r"if(regexp_matches(text, '[;\t]') and not contains(text, '.'), replace(text, ',', '.'), text)"
    cells = ", ".join(f"{text} as c{place}" for place in range(len(fields)))
    with connect() as db:
        for chunk in chunks:
            lines = chunk.table.filter(pc.match_substring_regex(pc.field("text"), _STARTS_WITH_A_NUMBER))
            parts.append(cast_cells(db.from_arrow(lines).project(f"line, {cells}"), fields, {}, path, renames))
            unfinished = chunk.unfinished
    rows = pa.concat_tables(parts)
    lengths = pc.list_value_length(rows[1][-2:]).to_pylist()
    if unfinished and rows["line"][-1:].to_pylist() == [unfinished] and lengths[-1] < lengths[0]:
        on_cut(unfinished)
        return rows[:-1]
    return rows


def as_object(text: str) -> str:
    return text if text.startswith("{") else f'{{"{ROW}":{text}}}'


def json_text(reader: SourceReader, path: str, lower: bool = True) -> str:
    """Lower case is how names match in any case."""
    if reader.size > MAX_JSON_BYTES:
        raise ContentError(path, f"is larger than {MAX_JSON_BYTES >> 20} MiB, which is the limit; JSON lines have none")
    check_nesting(data := reader.readall(), path)
    try:
        return (data.lower() if lower else data).decode("utf-8-sig").strip()
    except UnicodeError as error:
        raise ContentError(path, NOT_UTF8) from error


def json_rows(text: str, inside: str | None, wanted: Collection[str], path: str, key: str) -> Iterator[Lines]:
    """A list of rows, an object that is keyed by their numbers, or an object of lists. `line` counts the rows."""
    with connect() as db:
        try:
            if inside:
                found = _one(db, "select json_extract($1, $2)::varchar", text, json_pointer(inside.lower().split(".")))
                if found is None:
                    held = listed(_one(db, "select json_keys($1)", text))
                    raise ContentError(path, f"has no '{inside}' ({key}.rows); the fields there are: {held}")
                text = found
            query, values = _rows_query(db, text, wanted, path)
            rows = db.sql(query, params=values).to_arrow_table()
        except duckdb.InvalidInputException as error:
            parse_json(text.encode(), path)  # which names the line
            raise ContentError(path, "is not valid JSON") from error
    rows = pa.table({"line": np.arange(1, len(rows) + 1), "text": rows[0].cast(pa.string())})
    return (Lines(rows.slice(start, LINES_A_CHUNK), None) for start in range(0, len(rows), LINES_A_CHUNK))


def _one(db: duckdb.DuckDBPyConnection, query: str, *values: object) -> Any:
    return db.execute(query, values).fetchall()[0][0]


def _rows_query(db: duckdb.DuckDBPyConnection, text: str, wanted: Collection[str], path: str) -> tuple[str, list[Any]]:
    wrapped = f"if(starts_with(item, '{{'), item, '{{\"{ROW}\":' || item || '}}')"
    if not text.startswith("{"):
        return f"select {wrapped} from (select unnest(json_extract($1, '$[*]'))::varchar as item)", [text]
    keys = _one(db, "select json_keys($1)", text)
    if all(re.fullmatch(r"\d+(\.\d+)?", key) for key in keys[:100]):
        items = "select unnest(json_keys($1)) as key, unnest(json_extract($1, '$.*'))::varchar as item"
        numbered = f"json_merge_patch({wrapped}, json_object('{INDEX}', key))::varchar"
        return f"select {numbered} from ({items}) order by try_cast(key as double)", [text]
    names = sorted({name.split(".")[0] for name in wanted})
    if not {*names} <= {*keys}:
        return "select $1", [text]  # as one row, it gets the message that lists its fields
    pointers = [json_pointer([name]) for name in names]
    lengths = _one(
        db,
        "select list_transform(json_extract($1, $2), lambda v: if(json_type(v) = 'ARRAY', json_array_length(v), null))",
        text,
        pointers,
    )
    _one_length({name: length for name, length in zip(names, lengths, strict=True) if length is not None}, path)
    values = (
        f"v[{i}]" if length is None else f"unnest(json_extract(v[{i}], '$[*]'))" for i, length in enumerate(lengths, 1)
    )
    columns = ", ".join(f"{value} as c{i}" for i, value in enumerate(values))
    members = ", ".join(f"${i + 3}::varchar, c{i}" for i in range(len(names)))
    query = f"select json_object({members})::varchar from (select {columns} from (select json_extract($1, $2) as v))"
    return query, [text, pointers, *names]
