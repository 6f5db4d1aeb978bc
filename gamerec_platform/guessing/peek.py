"""A look into a file of which nothing is known: its fields, and a sample of their values."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.mapped.rows import format_of
from gamerec_platform.layouts.reading import arrays
from gamerec_platform.layouts.reading.delimited import DECIMAL_COMMA, HEADER_WITHIN_LINES, likeliest_header
from gamerec_platform.layouts.reading.lines import check_nesting, read_lines
from gamerec_platform.layouts.reading.manifests import MAX_DOCUMENT_BYTES, as_time, parse_json
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import ROW

SAMPLE_ROWS, SAMPLE_FILES = 10_000, 50
FEWEST_ROWS = 8  # a shorter list is one value, such as a matrix, unless its items are wider than a matrix's rows


@dataclass
class Peek:
    """The sample is spread evenly, from the first row to the last. A file of single values has one row."""

    path: str  # as a pattern
    count: int
    columns: dict[str, list[Any]]
    inside: str | None = None  # the member of a JSON document that holds the rows
    names_images: bool = False  # Its rows are bare, and each has an image's name among its numbers.

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """(rows, width) for each field that holds numbers; NaN where a row has none."""
        found = {}
        for name, cells in self.columns.items():
            rows = list(map(_numbers_in, cells))
            if widths := Counter(len(row) for row in rows if row).most_common(1):
                found[name] = np.array([row if len(row) == widths[0][0] else [np.nan] * widths[0][0] for row in rows])
        return found

    def texts(self, name: str) -> list[str]:
        """The distinct ones, from lists too."""
        items = (item for cell in self.columns[name] for item in (cell if isinstance(cell, list) else [cell]))
        return list(dict.fromkeys(str(item).strip() for item in items if item not in (None, "")))

    def named(self, pattern: str, among: Iterable[str] | None = None) -> list[str]:
        """The fields whose words end in this pattern."""
        names = self.columns if among is None else among
        return [name for name in names if re.fullmatch(f"(.*_)?({pattern})", words(name))]

    def scalars(self, pattern: str) -> list[str]:
        return self.named(pattern, (name for name, values in self.numbers.items() if values.shape[1] == 1))


def words(name: str) -> str:
    """`cam.posX [m]` is `cam_pos_x_m`."""
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _numbers_in(cell: Any) -> list[float]:
    if isinstance(cell, list):
        return [number for item in cell for number in _numbers_in(item)]
    if isinstance(cell, int | float) or cell is None:
        return [] if cell is None else [float(np.clip(cell, -1e300, 1e300))]
    with suppress(ValueError):
        flags = {"true": "1", "false": "0"}
        return [float(flags.get(item, item)) for item in re.findall(r'[^\s,;|()\[\]"]+', str(cell).lower())]
    return [np.datetime64(time, "us").astype(int) / 1e6] if (time := as_time(cell)) else []


def _spread(count: int, most: int = SAMPLE_ROWS) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _sampled(tables: Iterable[pa.Table]) -> tuple[int, list[dict[str, Any]]]:
    counts, parts = [], []
    for table in tables:
        counts.append(len(table))
        parts.append(table.take(_spread(len(table))))
    whole = pa.concat_tables(parts or [pa.table({})])
    return sum(counts), whole.take(_spread(len(whole))).to_pylist() if len(whole) else []


def _flat(row: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(row, dict):
        return {prefix.rstrip(".") or ROW: row}
    return {name: value for key, item in row.items() for name, value in _flat(item, f"{prefix}{key}.").items()}


def _of_rows(pattern: str, count: int, rows: Sequence[Any], inside: str | None = None) -> Peek:
    flat = list(map(_flat, rows))
    names = dict.fromkeys(name for row in flat for name in row if name.strip())
    return Peek(pattern, count, {name: [row.get(name) for row in flat] for name in names}, inside)


def peek(folder: Folder, pattern: str, paths: Sequence[str]) -> list[Peek]:
    """Several paths are one row each. A JSON document may hold several logs, and single values too."""
    if paths[1:]:
        return [_of_rows(pattern, len(paths), [_one_row(folder, paths[n]) for n in _spread(len(paths), SAMPLE_FILES)])]
    path, reader = paths[0], folder.reader(paths[0])
    if (format := format_of(path)) == "json":
        return list(_in_document(pattern, parse_json(arrays.json_text(reader, path, lower=False).encode(), path)))
    if format == "numpy":
        return list(_in_document(pattern, {name: v.tolist() for name, v in arrays.read_arrays(reader, path).items()}))
    if format == "parquet":
        try:
            batches = pq.ParquetFile(reader).iter_batches()
            return [_of_rows(pattern, *_sampled(pa.Table.from_batches([batch]) for batch in batches))]
        except pa.ArrowException as error:
            raise ContentError(path, f"is not a readable Parquet table ({error})") from error
    head = [
        text for chunk in read_lines(reader, path) for text in chunk.table["text"][:HEADER_WITHIN_LINES].to_pylist()
    ]
    count, lines = _sampled(chunk.table for chunk in read_lines(folder.reader(path), path))
    texts = [line["text"] for line in lines]
    if format == "jsonl":
        return [_of_rows(pattern, count, [row for text in texts for row in _parsed(text, path)])]
    found = [] if (table := _delimited(pattern, count, head[:HEADER_WITHIN_LINES], texts)) is None else [table]
    if (not table or table.count <= FEWEST_ROWS) and reader.size <= MAX_DOCUMENT_BYTES:
        found.append(_of_rows(pattern, 1, [arrays.text_document(reader.location.read_bytes(), path)]))
    return found


def _parsed(text: str, path: str) -> Iterator[Any]:
    check_nesting(text.encode(), path)
    with suppress(ValueError):  # the audit of the draft names a line that is no JSON
        yield json.loads(text)


def _one_row(folder: Folder, path: str) -> Any:
    if format_of(path) == "json":
        return parse_json(arrays.json_text(folder.reader(path), path, lower=False).encode(), path)
    return arrays.numbers_in_file(folder.reader(path), path).tolist()


def _are_rows(items: list[Any]) -> bool:
    is_wide = all(isinstance(item, dict) or len(_numbers_in(item)) > 4 for item in items[:FEWEST_ROWS])
    return len(items) >= FEWEST_ROWS or (is_wide and len(items) > 1)


def _in_document(pattern: str, document: Any, inside: str | None = None) -> Iterator[Peek]:
    if isinstance(document, dict) and len(document) >= FEWEST_ROWS and all(map(str.isdigit, document)):
        document = [{arrays.INDEX: int(key)} | _flat(document[key]) for key in sorted(document, key=int)]
    if isinstance(document, list) and _are_rows(document):
        yield _of_rows(pattern, len(document), [document[n] for n in _spread(len(document))], inside)
    elif isinstance(document, dict):
        lists = {k: v for k, v in document.items() if isinstance(v, list) and len(v) > 2 * FEWEST_ROWS}
        lists = {name: items for name, items in lists.items() if not isinstance(items[0], dict)}
        if count := max(map(len, lists.values()), default=0):
            columns = {name: [items[n] for n in _spread(count)] for name, items in lists.items() if len(items) == count}
            yield Peek(pattern, count, columns, inside)
        rest: dict[str, Any] = {}
        for name, member in ((name, member) for name, member in document.items() if name not in lists):
            place = f"{inside}.{name}" if inside else name
            logs = list(_in_document(pattern, member, place))
            yield from logs
            rest |= {} if any(each.count > 2 * FEWEST_ROWS for each in logs) else {name: member}
        if rest and not inside:
            yield _of_rows(pattern, 1, [rest])
    elif not inside:
        yield _of_rows(pattern, 1, [document])


def _delimited(pattern: str, count: int, head: list[str], texts: list[str]) -> Peek | None:
    """Return the rows of a text, if it has any. Without a header of words that is as wide, they are bare numbers."""
    header = likeliest_header(dict(enumerate([*head, *texts[len(texts) // 2 :][:1]] or [""])), (), pattern)
    names = [name.strip().lstrip("# ") for name in header.cells]
    rows = csv.reader((text for text in texts if text not in head[: header.line + 1]), delimiter=header.separator)
    cells = [row for row in rows if "".join(row).strip() and len(row) == len(names)]
    if header.is_worded and len(names) > 1 and cells:
        if header.separator != ",":
            cells = [[re.sub(DECIMAL_COMMA, r"\1.\2", cell) for cell in row] for row in cells]
        return _of_rows(
            pattern, count - (len(texts) - len(cells)), [dict(zip(names, row, strict=True)) for row in cells]
        )
    naming = [text for text in texts if re.match(arrays.NAMED_IMAGE, text)]
    # A name keeps its place in the row, as a zero.
    lines = [re.sub(rf"[^\s,;]*{arrays.IMAGE_ENDING}", "0", text) for text in naming] if naming[1:] else texts
    if not _are_rows(bare := [numbers for numbers in map(_numbers_in, map(arrays.with_points, lines)) if numbers]):
        return None
    return replace(_of_rows(pattern, count - (len(texts) - len(bare)), bare), names_images=bool(naming[1:]))
