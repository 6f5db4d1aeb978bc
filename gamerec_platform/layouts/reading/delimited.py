"""CSV, as programs write it and as spreadsheets save it."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gamerec_platform.layouts.reading.casting import CASTS, NUMBERS, STRAY_SHARE, cast_cells, connect, empty_table
from gamerec_platform.layouts.reading.fields import GAMEPAD_WORDS, USES_GAMEPAD, Field, Renames, missing
from gamerec_platform.layouts.reading.lines import Lines
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.packed import PackedTable

SEPARATORS = ",;\t"
HEADER_WITHIN_LINES = 30
_NAMES = "list_filter(list_transform(string_split({0}, '|'), lambda name: trim(name)), lambda name: name != '')"
# Beside decimal commas, the point of 1.234 may group thousands. That of 0.25 or of an ISO time cannot.
_WITH_POINT = r"if(regexp_matches({0}, '^[-+]?[1-9]\d{{0,2}}\.\d{{3}}$'), null, replace({0}, ',', '.'))"
DECIMAL_COMMA = r"^(-?\d+),(\d+([eE].*)?)$"
_ONE_DECIMAL = NUMBERS.format(rf"regexp_replace({{0}}, '{DECIMAL_COMMA}', '\1.\2')")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    text: str  # A table that is written twice repeats it.

    @cached_property
    def names(self) -> list[str]:
        return list(map(_plain, self.cells))

    @property
    def words(self) -> int:
        return sum(bool(re.match(r'[\s#"]*[^\W\d]', cell)) for cell in self.cells)

    @property
    def is_worded(self) -> bool:
        return 2 * self.words > len(self.cells)

    def place_of(self, field: Field, renames: Renames) -> int:
        return self.names.index(_plain(field.spelled(renames)))

    def rows_in(self, lines: pa.Table) -> pa.Table:
        """Return the lines below the header, without empty rows and the header's own repeats."""
        is_blank = pc.match_substring_regex(pc.field("text"), r'^[\s,;"]*$')
        return lines.filter((pc.field("line") > self.line) & ~is_blank & (pc.field("text") != self.text))


def parse_delimited(
    chunks: Iterable[Lines], fields: Sequence[Field], path: str, renames: Renames, on_cut: Callable[[int], None]
) -> PackedTable:
    """`line`, and a column for each of the fields that the header names."""
    header, parts = None, []
    with connect() as db:
        for chunk in chunks:
            if header is None:
                header = find_header(chunk.table, fields, path, renames)
                fields = [field for field in fields if _plain(field.spelled(renames)) in header.names]
            if not len(rows := header.rows_in(chunk.table)):
                continue
            places = [header.place_of(field, renames) for field in fields]
            cells = _split(Lines(rows, chunk.unfinished), header, places, path, on_cut)
            casts = {"names": _NAMES} | ({"numbers": _ONE_DECIMAL} if header.separator == ";" else {})
            numbers = (cells[f"c{i}"] for i, field in enumerate(fields) if field.is_numeric or field.kind == "time")
            if header.separator != "," and any(map(_has_decimal_comma, numbers)):
                casts |= {kind: CASTS[kind].format(_WITH_POINT) for kind in ("number", "index", "time")}
            typed = cast_cells(db.from_arrow(cells), fields, casts, path, renames)
            parts.append(PackedTable.of(typed.append_column(USES_GAMEPAD.name, cells[USES_GAMEPAD.name])))
    if header is None:
        raise ContentError(path, "is empty")
    table = PackedTable.of(empty_table([*fields, USES_GAMEPAD]), *parts)
    for field in (field for field in fields if field.need == "always"):
        lacks = table.flags(field.name, pc.is_null)
        if lacks.sum() <= STRAY_SHARE * len(table):  # the frames that they leave out get a finding
            table = table.filter(~lacks)
            continue
        line = table["line"][int(lacks.argmax())].as_py()
        raise ContentError(path, f"has no value for '{field.spelled(renames)}'", line)
    return table


def _has_decimal_comma(cells: pa.ChunkedArray) -> bool:
    """1,234 shows nothing, since its comma may group thousands."""
    with_comma = cells.filter(pc.match_substring(cells, ","))
    return pc.all(pc.match_substring_regex(with_comma, r"^[-+]?[1-9]\d{0,2},\d{3}$")).as_py() is False


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().lstrip("# ").strip('"').lower())


def likeliest_header(lines: Mapping[int, str], wanted: Collection[str], path: str) -> Header:
    """Return the header among a file's first lines, which are given by their numbers.

    It is the line that names most of the wanted fields, or else the first one of words that is as wide as the last.
    DuckDB's sniffer takes a title for the header once a spreadsheet has padded it with separators.
    """

    def likelihood(header: Header) -> tuple[int, bool, int]:
        is_as_wide = len(header.cells) == len(cells_of(lines[max(lines)], header.separator)) > 1
        return len({*wanted} & {*header.names}), is_as_wide and header.is_worded, header.words

    def cells_of(text: str, separator: str) -> list[str]:
        return next(csv.reader([text], delimiter=separator))

    if not lines:
        raise ContentError(path, "is empty")
    try:
        headers = (
            Header(line, mark, cells_of(text, mark), text) for line, text in lines.items() for mark in SEPARATORS
        )
        return max(headers, key=likelihood)
    except csv.Error as error:
        raise ContentError(path, f"is not a CSV table ({error})") from error


def find_header(lines: pa.Table, fields: Sequence[Field], path: str, renames: Renames) -> Header:
    """Return the header, which must name each field that is needed, and name it once."""
    head = lines.slice(0, HEADER_WITHIN_LINES).to_pydict()
    wanted = {_plain(field.spelled(renames)) for field in fields}
    header = likeliest_header(dict(zip(head["line"], head["text"], strict=True)), wanted, path)
    for field in fields:
        name = _plain(field.spelled(renames))
        if header.names.count(name) > 1:
            raise ContentError(path, f"has two columns named '{name}'", header.line)
        if field.need != "optional" and name not in header.names:
            raise ContentError(path, missing(field, renames, header.names), header.line)
    return header


def _split(lines: Lines, header: Header, places: list[int], path: str, on_cut: Callable[[int], None]) -> pa.Table:
    ragged: list[arrow_csv.InvalidRow] = []

    def note(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names, numbers = [str(place) for place in range(len(header.names))], lines.table["line"]
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(numbers)], lines.table["text"].combine_chunks()), "")[0]
    table = arrow_csv.read_csv(
        pa.BufferReader(text.as_buffer()),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=text.as_buffer().size + 1),
        arrow_csv.ParseOptions(delimiter=header.separator, invalid_row_handler=note),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        line, found = numbers[ragged[0].number - 1].as_py(), ragged[0].actual_columns
        if line != lines.unfinished or found > len(names):
            raise ContentError(path, f"has {found} cells, and the header has {len(names)}", line)
        on_cut(line)
    if len(table) + len(ragged) != len(numbers):
        odd_quotes = pc.equal(pc.bit_wise_and(pc.count_substring(lines.table["text"], '"'), 1), 1)
        raise ContentError(path, "has a line break inside a cell", numbers[pc.index(odd_quotes, True).as_py()].as_py())
    cells = {f"c{i}": _null_if_blank(table[str(place)]) for i, place in enumerate(places)}
    uses_gamepad = pa.repeat(False, len(table))
    for place in (place for place, name in enumerate(header.names) if re.search(GAMEPAD_WORDS, name)):
        at_rest = pc.match_substring_regex(table[str(place)], r"(?i)^[\s\"]*(null|false|nan|[-0.,]*)[\s\"]*$")
        uses_gamepad = pc.or_(uses_gamepad, pc.invert(at_rest))
    return pa.table({"line": numbers[: len(table)], **cells, USES_GAMEPAD.name: uses_gamepad})


def _null_if_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim(cells, ' \t"\xa0')
    return pc.if_else(pc.is_in(trimmed, pa.array(["", "null", "NULL", "Null"])), None, trimmed)
