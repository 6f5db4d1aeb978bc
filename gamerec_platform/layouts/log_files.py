"""A recording's logs as a layout reads them: hashed on the way, with the findings gathered."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.reading.delimited import parse_delimited
from gamerec_platform.layouts.reading.fields import Field
from gamerec_platform.layouts.reading.jsonl import parse_any_objects, parse_objects
from gamerec_platform.layouts.reading.lines import Lines, read_lines
from gamerec_platform.layouts.reading.parquet import parquet_parts
from gamerec_platform.media.video import VIDEO_SUFFIXES, open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import PictureForm, RecordingInfo, SourceFile
from gamerec_platform.model.schemas import NAMES, TEXT
from gamerec_platform.model.settings import TitleSettings
from gamerec_platform.store.location import Location
from gamerec_platform.store.source_reader import SourceReader

MAX_NAMES = 512
_shared_hashes: dict[tuple[str, int | None, str | None], str] = {}


@dataclass
class LogFiles:
    root: Location
    recording: RecordingInfo
    renames: Mapping[str, str]
    title: TitleSettings
    scanned_form: PictureForm | None = None  # With it, the video need not be fetched again.
    findings: list[Finding] = field(default_factory=list)
    empty: list[SourceFile] = field(default_factory=list)  # the logs that were read, and hold no row
    _hashes: dict[str, str | None] = field(default_factory=dict)

    def named(self, path: str) -> SourceFile | None:
        return next((f for f in self.recording.files if f.is_present and f.path.lower() == path.lower()), None)

    def reader(self, file: SourceFile) -> SourceReader:
        return SourceReader(self.root / file.path, file.size_bytes or 0)

    @cached_property
    def picture(self) -> PictureForm:
        """Return the form of the first video. Images have the usual one, and the scan reports a video's faults."""
        if self.scanned_form:
            return self.scanned_form
        for file in self.recording.present("video")[:1]:
            if file.path.lower().endswith(VIDEO_SUFFIXES):
                with suppress(ContentError), open_video(self.reader(file), file.path, 1) as video:
                    return video.picture_form()
        return PictureForm()

    def jsonl(self, file: SourceFile, fields: Sequence[Field], errors: str = "strict") -> pa.Table:
        """Read a log that has about one row a frame."""
        return self.packed_jsonl(file, fields, errors).unpacked()

    def packed_jsonl(self, file: SourceFile, fields: Sequence[Field], errors: str = "strict") -> PackedTable:
        reader = self.reader(file)
        table = self.objects(file, read_lines(reader, file.path, lower=True, errors=errors), fields, file.path)
        return self.read_whole(file, reader, table)

    def objects(self, file: SourceFile, lines: Iterable[Lines], fields: Sequence[Field], place: str) -> PackedTable:
        def on_missing(error: ContentError, count: int) -> None:
            self.warn(Code.FIELD_MISSING, f"{error}. What such rows say is null ({count:,} in all).")

        rows = parse_objects(lines, fields, place, self.renames, self.on_cut(file), on_missing)
        rows = self.finite(with_few_names(rows, place), place)
        for needed in (each.name for each in fields if each.need == "always" and not each.on_types):
            rows = rows.filter(rows.flags(needed, pc.is_valid))
        return rows

    def any_jsonl(self, file: SourceFile) -> pa.Table:
        reader = self.reader(file)
        table = parse_any_objects(read_lines(reader, file.path), file.path, self.on_cut(file))
        return self.read_whole(file, reader, self.finite(PackedTable.of(table), file.path)).unpacked()

    def csv(self, file: SourceFile, fields: Sequence[Field]) -> pa.Table:
        reader = self.reader(file)
        table = parse_delimited(read_lines(reader, file.path), fields, file.path, self.renames, self.on_cut(file))
        return self.read_whole(file, reader, self.finite(with_few_names(table, file.path), file.path)).unpacked()

    def parquet(self, file: SourceFile, fields: Sequence[Field], where: Mapping[str, str]) -> PackedTable:
        parts = parquet_parts(self.reader(file), fields, file.path, self.renames, where)
        return self.finite(PackedTable.joined(parts), file.path)

    def read_whole(self, file: SourceFile, reader: SourceReader, rows: PackedTable) -> PackedTable:
        self.note_hash(file, reader)
        self.empty += [file] * (not len(rows))
        return rows

    def finite(self, rows: PackedTable, place: str) -> PackedTable:
        counts = {}
        for name in (column.name for column in rows.schema if pa.types.is_floating(column.type)):
            if count := np.count_nonzero(rows.flags(name, lambda values: pc.invert(pc.is_finite(values)))):
                counts[name] = count
                rows = rows.with_derived(name, name, lambda values: pc.if_else(pc.is_finite(values), values, None))
        if counts:
            listed = ", ".join(f"{count:,} in '{name}'" for name, count in list(counts.items())[:4])
            self.warn(Code.NOT_A_NUMBER, f"{place} has values that are NaN or infinite, and so null: {listed}.")
        return rows

    def refuse(self, path: str) -> None:
        """A file that was refused may be of any size, so it is not read on for its hash."""
        self._hashes.setdefault(path, None)

    def note_hash(self, file: SourceFile, reader: SourceReader) -> None:
        self._hashes[file.path] = reader.sha256()

    def sha256(self, file: SourceFile) -> str | None:
        if file.path in self._hashes:
            return self._hashes[file.path]
        if not file.is_shared:
            return self.reader(file).sha256()
        # A delivery's tables serve all of its runs, and hashing them for each would take quadratic time.
        key = ((self.root / file.path).uri, file.size_bytes, file.version)
        if key not in _shared_hashes:
            _shared_hashes[key] = self.reader(file).sha256()
        return _shared_hashes[key]

    def warn(self, code: Code, message: str, start: int | None = None, end: int | None = None) -> None:
        self.findings.append(Finding("warning", code, message, start, end))

    def on_cut(self, file: SourceFile) -> Callable[[int], None]:
        return lambda line: self.warn(
            Code.LOG_CUT, f"{file.path}, line {line}: the last line is cut short. The whole lines before it are kept."
        )


def with_few_names(rows: PackedTable, path: str) -> PackedTable:
    """The text in a log is a vocabulary of keys, types and actions, and binning takes memory for each word of it."""
    for column in rows.schema:
        if column.type == TEXT:
            check_few_names(rows.distinct(column.name), column.name, path)
        elif column.type == NAMES:
            check_few_names(pc.list_flatten(rows[column.name]), column.name, path)
    return rows


def check_few_names(names: pa.Array | pa.ChunkedArray, column: str, path: str) -> None:
    if pc.count_distinct(names).as_py() > MAX_NAMES:
        raise ContentError(path, f"has more than {MAX_NAMES} different names in '{column}', which is the limit")
