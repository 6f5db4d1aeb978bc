"""The JSON messages of an MCAP file, by topic."""

import io
import json
import re
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, McapRecord, Message
from mcap.stream_reader import CRCValidationError, StreamReader, breakup_chunk

from gamerec_platform.layouts.reading.fields import GAMEPAD_WORDS
from gamerec_platform.layouts.reading.lines import Lines
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.packed import PART_ROWS, PackedTable
from gamerec_platform.store.source_reader import SourceReader

MAX_RECORD_BYTES = 256 << 20
MAX_INFLATED_BYTES = 2 << 30
HEAD_RECORDS = 20_000  # some seconds of a recording with a fast mouse
_FAULTS = (struct.error, McapError, CRCValidationError, zstandard.ZstdError, RuntimeError, ValueError)


class Messages:
    """One topic's messages. The topics are mixed in the file, so their text waits, compressed, to be parsed in turn."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._waiting: list[tuple[int, int, bytes]] = []
        self._stamps: list[PackedTable] = []
        self._texts: list[pa.Buffer] = []

    def add(self, number: int, time_ns: int, text: bytes) -> None:
        self._waiting.append((number, time_ns, text))
        if len(self._waiting) == PART_ROWS:
            self.flush()

    def flush(self) -> None:
        numbers, times, texts = zip(*self._waiting, strict=True) if self._waiting else ((), (), ())
        try:
            text = pc.ascii_lower(pa.array(texts, pa.binary()).cast(pa.string()))
            stamps = {"line": pa.array(numbers, pa.int64()), "time_ns": pa.array(times, pa.int64())}
        except (pa.ArrowInvalid, OverflowError) as error:
            raise ContentError(self._path, f"holds a message that cannot be read ({error})") from error
        table, sink = pa.table(stamps | {"text": text}).sort_by("time_ns"), pa.BufferOutputStream()
        lines = table.select(["line", "text"])
        with pa.ipc.new_stream(sink, lines.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(lines)
        self._texts.append(sink.getvalue())
        self._stamps.append(PackedTable.of(table.drop_columns("text")))
        self._waiting.clear()

    def lines(self) -> Iterator[Lines]:
        """Give up the text, in lower case. A message's `line` is its number in the file."""
        while self._texts:
            yield Lines(pa.ipc.open_stream(self._texts.pop(0)).read_all(), None)

    def with_times(self, rows: PackedTable) -> PackedTable:
        """Add `time_ns` to the rows that were made of the lines, and sort them by it."""
        stamps = PackedTable.joined(self._stamps)
        if len(rows) < len(stamps):
            stamps = stamps.filter(np.isin(stamps.numbers("line"), rows.numbers("line")))
        return rows.with_column("time_ns", stamps.numbers("time_ns")).sorted_by("time_ns")


def read_topics(
    reader: SourceReader, path: str, topics: Collection[str], on_cut: Callable[[int], None]
) -> dict[str, Messages]:
    """Return the messages of each topic.

    The file is read from its start, so one that a crash left without its index keeps its whole messages.
    The topic `gamepad` stands for all that are named after one, and has only their times.
    """
    found = {topic: Messages(path) for topic in topics}
    channels, count = {}, 0
    try:
        for record in _records(reader, path):
            if isinstance(record, Channel) and "gamepad" in found and re.search(GAMEPAD_WORDS, record.topic.lower()):
                channels[record.id] = found["gamepad"]
            elif isinstance(record, Channel) and record.topic in found:
                if record.message_encoding != "json":
                    raise ContentError(path, f"topic '{record.topic}' is in {record.message_encoding}, not JSON")
                channels[record.id] = found[record.topic]
            elif isinstance(record, Message):
                count += 1
                if own := channels.get(record.channel_id):
                    own.add(count, record.log_time, b"{}" if own is found.get("gamepad") else record.data)
    except _FAULTS as error:
        if not count or reader.tell() < reader.size:
            raise ContentError(path, f"is not a readable MCAP file ({str(error) or 'it ends early'})") from error
        on_cut(count + 1)
    for messages in found.values():
        messages.flush()
    return found


def first_message(reader: SourceReader, path: str, topic: str) -> Any:
    """None if the file's head has none, or cannot be read: reading all of it will say why."""
    channels = set()
    with suppress(ContentError, RecursionError, *_FAULTS):
        for record in islice(_records(reader, path), HEAD_RECORDS):
            if isinstance(record, Channel) and record.topic == topic:
                channels.add(record.id)
            elif isinstance(record, Message) and record.channel_id in channels:
                return json.loads(record.data)
    return None


def _records(reader: SourceReader, path: str) -> Iterator[McapRecord]:
    buffered, inflated = io.BufferedReader(reader), 0
    try:
        for record in StreamReader(buffered, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
            if not isinstance(record, Chunk):
                yield record
                continue
            framed = zstandard.frame_content_size(record.data) if record.compression == "zstd" else 0
            if max(record.uncompressed_size, framed) > MAX_RECORD_BYTES:
                raise ContentError(path, f"has a chunk of more than {MAX_RECORD_BYTES >> 20} MiB, which is the limit")
            if (inflated := inflated + max(record.uncompressed_size, framed)) > MAX_INFLATED_BYTES:
                raise ContentError(path, f"inflates to more than {MAX_INFLATED_BYTES >> 30} GiB, which is the limit")
            yield from breakup_chunk(record, validate_crc=True)
    finally:
        position = buffered.tell()  # which tells a fault at the file's end from one before it
        buffered.detach().seek(position)
