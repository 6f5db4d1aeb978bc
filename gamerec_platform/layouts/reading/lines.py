"""A text file as numbered lines, some megabytes at a time."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.source_reader import SourceReader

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
    if json_text.count(b"[") + json_text.count(b"{") <= MAX_NESTING:
        return
    characters = np.frombuffer(_STRINGS.sub(b"", json_text), np.uint8)
    steps = np.isin(characters, list(b"[{")).astype(np.int32) - np.isin(characters, list(b"]}"))
    if np.cumsum(steps).max(initial=0) > MAX_NESTING:
        raise ContentError(path, f"nests more than {MAX_NESTING} levels deep, which is the limit", line)
