"""A mapped log's rows, from a file of any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.input_events import renamed
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading import arrays
from gamerec_platform.layouts.reading.delimited import parse_delimited
from gamerec_platform.layouts.reading.fields import Field, Kind
from gamerec_platform.layouts.reading.jsonl import parse_objects
from gamerec_platform.layouts.reading.lines import Lines, read_lines
from gamerec_platform.layouts.reading.parquet import parquet_parts
from gamerec_platform.media.stills import read_by
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import ROW, Log, Reference
from gamerec_platform.model.memory import make_room
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import SourceFile

FORMATS = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".npy": "numpy",
    ".npz": "numpy",
}


def format_of(path: str) -> str:
    return FORMATS.get(PurePosixPath(path).suffix.lower(), "csv")


class Fields:
    """What a section asks of its log. A field that several keys name is read once."""

    def __init__(self, key: str) -> None:
        self.key, self.renames = key, dict[str, str]()
        self.wanted: dict[tuple[str, Kind], Field] = {}
        self.named: dict[str, list[tuple[Reference, Field]]] = {}

    def add(self, name: str, given: Any, kind: Kind = "number", is_needed: bool = True) -> None:
        texts = [given] if isinstance(given, str) else given if isinstance(given, tuple | list) else []
        for reference in map(Reference.of, texts):
            own: Kind = "numbers" if reference.items or reference.name == ROW else "text" if reference.equals else kind
            own = "text" if name == "image" else own
            column = "type" if name == "type" else f"{reference.name} ({self.key}.{name})"
            new = Field(column, own, "somewhere" if is_needed else "optional", key=f"{self.key}.{name}")
            wanted = self.wanted.setdefault((reference.name.lower(), own), new)
            self.renames[wanted.name] = reference.name
            self.named.setdefault(name, []).append((reference, wanted))


@dataclass(frozen=True)
class Rows:
    path: str
    fields: Fields
    table: PackedTable
    frames: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    times_s: np.ndarray = field(default_factory=lambda: np.zeros(0))  # from the video's start
    is_timed: bool = False
    jump: int | None = None  # the frame from which its clock cannot be trusted
    whole: "Rows | None" = None  # the log that these rows are a part of

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, table=self.table.take(rows), frames=self.frames[rows], times_s=self.times_s[rows])

    def parts(self) -> Iterator[Self]:
        for table, span in zip(self.table.split(), self.table.spans(), strict=True):
            yield replace(self, table=table, frames=self.frames[span], times_s=self.times_s[span], whole=self)

    def number(self, name: str) -> np.ndarray:
        """Return one number a row, as `numbers` would, in little more memory than the result takes."""
        make_room(8 * len(self))
        values = np.empty(len(self))
        for part, span in zip(self.parts(), self.table.spans(), strict=True):
            values[span] = part.numbers(name, 1)[:, 0]
        return values

    def column(self, name: str) -> pa.ChunkedArray:
        """Of several fields, the first that has a value."""
        columns = [
            pa.chunked_array([pa.array(self._numbers(*pair)[:, 0], from_pandas=True).cast(pa.string())])
            if pair[1].kind == "numbers"
            else self.table[pair[1].name]
            for pair in self.fields.named[name]
        ]
        return pc.coalesce(*columns) if columns[1:] else columns[0]

    def numbers(self, name: str, *counts: int) -> np.ndarray:
        """(rows, one of `counts`), with NaN where there is none."""
        values = np.hstack([self._numbers(*pair) for pair in self.fields.named[name]])
        if values.shape[1] not in counts:
            if np.isnan(values).all():
                return np.full((len(self), counts[0]), np.nan)
            wanted = " or ".join(map(str, counts))
            raise ContentError(
                self.path, f"gives {values.shape[1]} numbers a row for {self.fields.key}.{name}, which takes {wanted}"
            )
        return values

    def _numbers(self, reference: Reference, wanted: Field) -> np.ndarray:
        column = self.table[wanted.name]
        if wanted.kind == "text":
            texts = renamed(column, _canonical)
            return pc.equal(texts, _canonical(reference.equals or "")).cast(pa.float64()).to_numpy(False)[:, None]
        values = self._lists(column, reference, wanted) if wanted.kind == "numbers" else column.to_numpy()[:, None]
        values = np.where(np.isfinite(values), values * reference.sign, np.nan)
        if reference.equals:
            return np.where(
                np.isnan(values), np.nan, values == pa.scalar(_as_number(reference.equals), pa.float64()).as_py()
            )
        return values

    @cached_property
    def _length_tallies(self) -> dict[str, np.ndarray]:
        """For each field of lists, how many rows have a list of each length."""
        return {
            each.name: np.bincount(pc.list_value_length(self.table[each.name]).fill_null(0), minlength=2)
            for each in self.fields.wanted.values()
            if each.kind == "numbers" and each.name in self.table.column_names
        }

    def _lists(self, column: pa.ChunkedArray, reference: Reference, wanted: Field) -> np.ndarray:
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        tally = (self.whole or self)._length_tallies[wanted.name]
        usual, longest = int(tally[1:].argmax()) + 1, int(np.flatnonzero(tally).max(initial=0))
        items = np.arange(reference.items.start, reference.items.stop) if reference.items else np.arange(usual)
        if longest and (not items.size or items[-1] >= longest):
            raise ContentError(
                self.path,
                f"has {longest} numbers in '{reference.name}', counted from 0: too few for {wanted.key}",
            )
        is_whole = lengths > items.max(initial=0) if reference.items else lengths == usual
        values = np.full((len(lengths), len(items)), np.nan)
        values[is_whole] = pc.list_flatten(column).to_numpy()[(np.cumsum(lengths) - lengths)[is_whole, None] + items]
        return values


def _as_number(text: str) -> float | None:
    try:
        return float({"true": 1, "false": 0}.get(text.lower(), text))
    except ValueError:
        return None


def _canonical(text: str) -> str:
    number = _as_number(text := text.strip(" '\""))
    return text.lower() if number is None else repr(number)


def read_table(files: LogFiles, file: SourceFile, log: Log, fields: Fields) -> PackedTable:
    path, wanted, renames = file.path, list(fields.wanted.values()), fields.renames
    reader, format, names = files.reader(file), (log.format or format_of(path)), {name for name, _ in fields.wanted}
    if not file.size_bytes:
        table = pa.table({})
    elif format in ("csv", "tsv") and names == {ROW}:
        table = arrays.parse_bare(read_lines(reader, path), wanted, path, renames, files.on_cut(file))
    elif format in ("csv", "tsv"):
        headed = [replace(each, need="somewhere") for each in wanted]
        table = parse_delimited(read_lines(reader, path), headed, path, renames, files.on_cut(file))
    elif format == "jsonl":
        table = _objects(files, read_lines(reader, path, lower=True), file, fields)
    elif format == "json":
        chunks = arrays.json_rows(arrays.json_text(reader, path), log.rows, names, path, fields.key)
        try:
            table = _objects(files, chunks, file, fields).without("line")
        except ContentError as error:
            raise ContentError(path, f"{error.cause} (row {error.line})") from error
    elif format == "parquet":
        table = PackedTable.joined(parquet_parts(reader, wanted, path, renames))
    elif format == "numpy":
        table = arrays.parse_arrays(reader, wanted, path, renames)
    else:
        table = arrays.typed_table(_as_table(read_by(format, reader, path), path), wanted, path, renames)
    return files.read_whole(file, reader, files.finite(PackedTable.of(table), path))


def _objects(files: LogFiles, chunks: Any, file: SourceFile, fields: Fields) -> PackedTable:
    wanted = list(fields.wanted.values())
    return parse_objects(chunks, wanted, file.path, fields.renames, files.on_cut(file), lambda *_: None)


def read_one_row_each(files: LogFiles, own: Sequence[SourceFile], log: Log, fields: Fields) -> PackedTable:
    is_json, contents = (log.format or format_of(own[0].path)) == "json", list[Any]()
    for file in own:
        reader = files.reader(file)
        text = is_json and arrays.as_object(arrays.json_text(reader, file.path) or "{}")
        contents.append(text or arrays.numbers_in_file(reader, file.path))
        files.note_hash(file, reader)
    if not is_json:
        table = pa.table({ROW: pa.array(contents, pa.list_(pa.float64()))})
        return PackedTable.of(arrays.typed_table(table, list(fields.wanted.values()), own[0].path, fields.renames))
    try:
        lines = Lines(pa.table({"line": np.arange(1, len(own) + 1), "text": contents}), None)
        return _objects(files, [lines], own[0], fields).without("line")
    except ContentError as error:
        raise ContentError(own[(error.line or 1) - 1].path, error.cause) from error


def _as_table(given: Any, path: str) -> pa.Table:
    try:
        return pa.table(given)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise ContentError(path, f"was not read as a table ({error})") from error
