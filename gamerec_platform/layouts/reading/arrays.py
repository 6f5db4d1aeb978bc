"""Logs that name no field in each row: NumPy arrays, lines of bare numbers, and whole JSON documents."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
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
from gamerec_platform.media.stills import ARRAY_SUFFIXES, IMAGE_SUFFIXES, array_header
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import ROW
from gamerec_platform.store.source_reader import SourceReader

MAX_ARRAY_BYTES, MAX_JSON_BYTES = 1 << 30, 128 << 20
LINES_A_CHUNK = 200_000
INDEX = "index"  # the key of a row, in a JSON object that is keyed "0", "1" and so on
_STARTS_WITH_A_NUMBER = r'(?i)^[\s"(\[,;]*(?:[-+]?\.?\d|nan\b)'
IMAGE_ENDING = rf"(?i:\.(?:{'|'.join(suffix[1:] for suffix in IMAGE_SUFFIXES)}))\b"
NAMED_IMAGE = rf'(?i)^(?:[-+.\de]*[\s,;"]+)*([^\s,;"#][^\t,;"]*?{IMAGE_ENDING})'  # the first word of a bare row
# Where semicolons, tabs or spaces part the numbers and no point is seen, a comma is the decimal mark.
_WITH_DECIMAL_COMMAS = r"^[^.]*[;\t][^.]*$|^ *(?:-?\d+(?:,\d[-+\deE]*)? +)+-?\d+(?:,\d[-+\deE]*)?\s*$"
_NAMED_LINE = re.compile(r"""[\s\d]*([^\W\d](?:[\w ]*(?=[:=])|\w*))[\s:=,;]+["']?(.+?)["'\s,;]*""")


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
        return np.array(re.findall(r'[^\s,;|()\[\]"]+', " ".join(map(with_points, lines))), float)
    except UnicodeError as error:
        raise ContentError(path, NOT_UTF8) from error
    except (ValueError, TypeError) as error:
        raise ContentError(path, f"holds more than numbers ({error})") from error


def text_document(data: bytes, path: str) -> dict[str, Any]:
    """Return the values in a small file that is no JSON. Its lines of bare numbers are `row`.

    In any other line the first word names what follows, as in `FPS: 24` or `1 PINHOLE 640 480 …`.
    """
    document: dict[str, Any] = {}
    lines = [] if path.lower().endswith(ARRAY_SUFFIXES) else data.decode("utf-8-sig", "replace").splitlines()
    table = [re.split("[,;\t]", with_points(line).replace('"', "").lstrip("#")) for line in lines if line.strip()]
    if len(table) == 2 and len(table[0]) == len(table[1]) > 1 and re.match(_STARTS_WITH_A_NUMBER, table[1][-1]):
        lines = [f"{name}: {cell}" for name, cell in zip(*table, strict=True)]  # They are a header and one row.
    for name, text in (found.groups() for found in map(_NAMED_LINE.fullmatch, lines) if found):
        value: Any = text
        with suppress(ValueError):
            value = [float(number) for number in re.findall(r"[^\s,;()\[\]]+", with_points(text))]
        document.setdefault(name.strip(), value[0] if len(value) == 1 else value)
    try:
        return document | {ROW: numbers_in_file(io.BytesIO(data), path).tolist()}
    except ContentError:
        if not document:
            raise
        return document


def with_points(line: str) -> str:
    return line.replace(",", ".") if re.match(_WITH_DECIMAL_COMMAS, line) else line


def parse_bare(
    chunks: Iterable[Lines], fields: Sequence[Field], path: str, renames: Renames, on_cut: Callable[[int], None]
) -> pa.Table:
    """Each line of numbers is a `row`. Any other is a title, a header or a comment.

    A field of text is the image that a line names. The rows are then the lines that name one.
    """
    parts, blanks, unfinished = [empty_table(fields)], [], None
    text = f"if(regexp_matches(text, '{_WITH_DECIMAL_COMMAS}'), replace(text, ',', '.'), text)"
    text = rf"regexp_replace({text}, '\((\d[\d.]*)\)', 'nan', 'g')"  # An accountant's (1.5) is not 1.5.
    image = f"regexp_extract(text, '{NAMED_IMAGE}', 1)"
    cells = ", ".join(f"{image if field.kind == 'text' else text} as c{place}" for place, field in enumerate(fields))
    is_row = NAMED_IMAGE if any(field.kind == "text" for field in fields) else _STARTS_WITH_A_NUMBER
    with connect() as db:
        for chunk in chunks:
            lines = chunk.table.filter(pc.match_substring_regex(pc.field("text"), is_row))
            parts.append(cast_cells(db.from_arrow(lines).project(f"line, {cells}"), fields, {}, path, renames))
            unfinished = chunk.unfinished
            blanks.append(np.asarray(pc.match_substring_regex(lines["text"], r"^[,;\t]|[,;\t][ \"]*[,;\t]")))
    rows = pa.concat_tables(parts)
    for place in (place for place, field in enumerate(fields, 1) if field.kind == "numbers" and len(rows)):
        lengths = pc.list_value_length(rows[place]).to_numpy()
        if rows["line"][-1].as_py() == unfinished and lengths[-1] < lengths[-2:][0]:
            on_cut(rows["line"][-1].as_py())
            rows, lengths = rows[:-1], lengths[:-1]
        # After an empty cell, each number would be taken for the one before it.
        is_moved = np.concatenate(blanks)[: len(rows)] & (lengths < np.bincount(lengths).argmax())
        rows = rows.set_column(place, rows.field(place), pc.if_else(is_moved, None, rows[place]))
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
