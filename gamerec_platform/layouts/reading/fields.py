"""Named fields, and how text, small JSON files and cells become their typed values."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import Any, Literal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.storage import SourceReader

Kind = Literal["number", "index", "text", "flag", "names", "numbers", "time", "any"]
Renames = Mapping[str, str]

EXPECTED = {
    "number": "a number",
    "index": "a whole number",
    "text": "text",
    "flag": "true or false",
    "names": "a list of names",
    "numbers": "a list of numbers",
    "time": "a number or an ISO 8601 time",
}
MAX_NAMES_LISTED = 40


@dataclass(frozen=True)
class Field:
    name: str  # dots lead into nested objects
    kind: Kind
    need: Literal["optional", "somewhere", "always"] = "optional"
    on_types: tuple[str, ...] = ()  # `always` holds only for the rows whose `type` is one of these
    key: str = ""  # the key of a mapping that names it

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "index")

    def spelled(self, renames: Renames) -> str:
        """As this delivery has it. Letter case never matters."""
        return renames.get(self.name, self.name).lower()


GAMEPAD_WORDS = r"(?:gamepad|joypad|joystick|controller|xinput|stick|dpad)"
USES_GAMEPAD = Field("uses_gamepad", "flag")
"""No field of a log's own. The reader sets it where a field that is named after a gamepad is not at rest."""


def missing(field: Field, renames: Renames, present: Iterable[str]) -> str:
    names = list(present)
    if field.spelled(renames) in names:
        return f"has no value for {_named(field, renames)}"
    advice = "" if field.key else ". If it goes by another name, rename it in gamerec.toml"
    return f"has no value for {_named(field, renames)}; the fields there are: {listed(names)}{advice}"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMES_LISTED]) + ", …" * (len(names) > MAX_NAMES_LISTED) or "none"


def _named(field: Field, renames: Renames) -> str:
    return f"'{field.spelled(renames)}'" + f" ({field.key})" * bool(field.key)


def wrong(field: Field, renames: Renames, value: object) -> str:
    return f"{_named(field, renames)} is {str(value)[:60]!r}, which is not {EXPECTED[field.kind]}"


# A text file as numbered lines, some megabytes at a time.
MAX_LINE_CHARACTERS = 1 << 20
MAX_NESTING = 64
PIECE_CHARACTERS = 1 << 20  # small enough to stay in the processor's cache while it is decoded and split
PIECES_A_CHUNK = 16  # many enough that the time to plan a chunk's query does not count
NOT_UTF8 = "is not UTF-8 text; save it as UTF-8"
_STRINGS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')


@dataclass(frozen=True)
class Lines:
    table: pa.Table  # line, text (with its line end); no blank lines
    unfinished: int | None  # the number of the file's last line, if nothing ends it


def read_lines(reader: SourceReader, path: str, *, lower: bool = False, errors: str = "strict") -> Iterator[Lines]:
    pieces = _pieces(reader, path, lower, errors)
    while chunk := list(islice(pieces, PIECES_A_CHUNK)):
        yield Lines(pa.concat_tables(piece.table for piece in chunk), chunk[-1].unfinished)


def _pieces(reader: SourceReader, path: str, lower: bool, errors: str) -> Iterator[Lines]:
    text = io.TextIOWrapper(io.BufferedReader(reader), encoding="utf-8-sig", errors="surrogateescape")
    first = 1
    while piece := text.read(PIECE_CHARACTERS):
        piece += text.readline(MAX_LINE_CHARACTERS + 1)
        is_unfinished = not piece.endswith("\n")
        try:
            data = (piece + "\n" * is_unfinished).encode(errors=errors)
        except UnicodeEncodeError as error:
            if not is_unfinished or "\n" in piece[error.start :] or first + piece.count("\n") == 1:
                raise ContentError(path, NOT_UTF8, first + piece.count("\n", 0, error.start)) from error
            data = (piece + "\n").encode(errors="replace")  # a crash can cut a line inside a character
        offsets = np.concatenate([[0], np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1]).astype(np.int32)
        count = len(offsets) - 1
        if (too_long := np.flatnonzero(np.diff(offsets) > MAX_LINE_CHARACTERS)).size:
            raise ContentError(path, "is longer than 1 MiB, which is the limit", first + int(too_long[0]))
        texts = pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))
        table = pa.table({"line": np.arange(first, first + count), "text": pc.ascii_lower(texts) if lower else texts})
        first += count
        if pc.any(blank := pc.ascii_is_space(texts)).as_py():
            table = table.filter(pc.invert(blank))
        yield Lines(table, first - 1 if is_unfinished else None)


def check_nesting(json_text: bytes, path: str, line: int | None = None) -> None:
    """Parsers recurse, so depth is measured before any of them sees the text."""
    characters = np.frombuffer(_STRINGS.sub(b"", json_text), np.uint8)
    steps = np.isin(characters, list(b"[{")).astype(np.int32) - np.isin(characters, list(b"]}"))
    if np.cumsum(steps).max(initial=0) > MAX_NESTING:
        raise ContentError(path, f"nests more than {MAX_NESTING} levels deep, which is the limit", line)


# Manifests and other small JSON files.
MAX_DOCUMENT_BYTES = 32 << 20
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "number": TypeAdapter(FiniteFloat),
    "index": TypeAdapter(int),
    "text": TypeAdapter(str, config={"coerce_numbers_to_str": True, "str_strip_whitespace": True}),
    "flag": TypeAdapter(bool),
}
_TIME = TypeAdapter(datetime)
LATEST_MS = 1e14


def parse_document(data: bytes, path: str) -> dict[str, Any]:
    if not isinstance(document := parse_json(data, path), dict):
        raise ContentError(path, "is not a JSON object")
    return document


def parse_json(data: bytes, path: str) -> Any:
    try:
        text = data.decode("utf-8-sig")
        check_nesting(data, path)
        # NaN is no JSON, and a lone surrogate no text: neither could be stored.
        document = json.loads(text, parse_constant=lambda _: None)
        json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeError as error:
        raise ContentError(path, NOT_UTF8) from error
    except json.JSONDecodeError as error:
        raise ContentError(
            path, f"is not valid JSON: {error.msg}" if text.strip() else "is empty", error.lineno
        ) from error
    except ValueError as error:
        raise ContentError(path, "holds a number that is too large") from error
    return document


def pick(document: Any, fields: Sequence[Field], path: str, renames: Renames) -> dict[str, Any]:
    """The typed value of each field, or None."""
    values: dict[str, Any] = {}
    holder: dict[str, Any]
    for field in fields:
        value, holder = document, {}
        for name in field.spelled(renames).split("."):
            holder = {key.strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else holder
            value = holder.get(name) if isinstance(value, dict) else None
        if value is None or (isinstance(value, str) and not value.strip()):
            if field.need != "optional":
                raise ContentError(path, missing(field, renames, holder))
            values[field.name] = None
            continue
        if field.is_numeric and isinstance(value, bool):
            raise ContentError(path, wrong(field, renames, json.dumps(value)))
        try:
            values[field.name] = value if field.kind == "any" else _ADAPTERS[field.kind].validate_python(value)
        except ValidationError as error:
            raise ContentError(path, wrong(field, renames, value)) from error
    return values


def as_time(value: Any) -> datetime | None:
    """In UTC, from ISO 8601 or a Unix time. Any other form stays in the metadata, which is kept whole."""
    while isinstance(value, int | float) and LATEST_MS < value < LATEST_MS * 1e6:  # microseconds or nanoseconds
        value /= 1000
    try:
        time = _TIME.validate_python(value)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValidationError, OverflowError):
        return None


# Turn columns of text into typed columns, and name the first cell that is not what it should be.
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
_CASTS = {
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
    values = [(_CASTS | dict(casts))[field.kind].format(f"c{i}") for i, field in enumerate(fields)]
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
