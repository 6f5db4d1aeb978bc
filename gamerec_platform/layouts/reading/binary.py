"""A supplier's Parquet tables, and the JSON messages of an MCAP file."""

import io
import json
import re
import struct
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, McapRecord, Message
from mcap.stream_reader import CRCValidationError, StreamReader, breakup_chunk

from gamerec_platform.layouts.reading.fields import EXPECTED, GAMEPAD_WORDS, TYPES, Field, Renames, missing
from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.storage import SourceReader

MAX_ROW_GROUP_BYTES = 8 << 30
TICKS_PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def parse_parquet(
    reader: SourceReader,
    fields: Sequence[Field],
    path: str,
    renames: Renames,
    where: Mapping[str, str] | None = None,
    keep_others: bool = False,
) -> pa.Table:
    """One column a field, of the rows whose fields have the values in `where`."""
    try:
        file = pq.ParquetFile(reader)
        present = (file.schema_arrow if keep_others else flat(file.schema_arrow.empty_table()).schema).names
        names = {name.strip().lower(): name for name in present}
        for field in (field for field in fields if field.need != "optional" and field.spelled(renames) not in names):
            raise ContentError(path, missing(field, renames, present))
        sources = {field: names[field.spelled(renames)] for field in fields if field.spelled(renames) in names}
        wanted = {sources[field]: value for field in sources if (value := (where or {}).get(field.name)) is not None}
        columns = None if keep_others else list(dict.fromkeys(sources.values()))
        parts = []
        for batch in file.iter_batches(row_groups=_groups(file, wanted, path), columns=columns):
            for name, value in wanted.items():
                batch = batch.filter(pc.equal(batch[name].cast(pa.string()), value))
            parts.append(batch)
        table = pa.Table.from_batches(parts) if parts else file.schema_arrow.empty_table()
        table = table if keep_others else flat(table)
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if reader.failure or isinstance(error, MemoryError):
            raise
        raise ContentError(path, f"is not a readable Parquet table ({error})") from error
    typed = {field.name: typed_column(table, sources.get(field), field, path) for field in fields}
    others = {name: table[name] for name in table.column_names if keep_others and name not in sources.values()}
    return pa.table(others | typed)


def flat(table: pa.Table) -> pa.Table:
    """With the members of structs as columns, named with dots."""
    return flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _groups(file: pq.ParquetFile, wanted: Mapping[str, str], path: str) -> list[int]:
    """The row groups whose statistics allow a match."""
    groups = []
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if group.total_byte_size > MAX_ROW_GROUP_BYTES:
            raise ContentError(
                path, f"has a row group of more than {MAX_ROW_GROUP_BYTES >> 30} GiB, which is the limit"
            )
        ranges = (
            (column.statistics.min, wanted[column.path_in_schema], column.statistics.max)
            for column in map(group.column, range(group.num_columns))
            if column.path_in_schema in wanted and column.statistics and column.statistics.has_min_max
        )
        if all(low <= value <= high for low, value, high in ranges if isinstance(low, str)):
            groups.append(index)
    return groups


def typed_column(table: pa.Table, name: str | None, field: Field, path: str) -> pa.ChunkedArray | pa.Array:
    if name is None:
        return pa.nulls(len(table), TYPES[field.kind])
    try:
        column = _reshaped(table[name], field).cast(TYPES[field.kind], safe=not field.key)
    except pa.ArrowException as error:
        named = f"'{name}'" + f" ({field.key})" * bool(field.key)
        raise ContentError(
            path, f"column {named} is {table[name].type}, which is not {EXPECTED[field.kind]}"
        ) from error
    if field.need == "always" and column.null_count:
        raise ContentError(path, f"column '{name}' has no value in {column.null_count} rows")
    return column


def _reshaped(column: pa.ChunkedArray, field: Field) -> pa.ChunkedArray | pa.Array:
    """For a mapping, which knows what a column means and not how it is stored."""
    kind = column.type
    if field.kind == "time" and (
        pa.types.is_temporal(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind)
    ):
        stamps = column if pa.types.is_temporal(kind) else column.cast(pa.timestamp("ns", "UTC"))
        return pc.divide(stamps.cast(pa.int64()).cast(pa.float64(), safe=False), TICKS_PER_S[stamps.type.unit])
    if field.key and field.kind == "names" and not pa.types.is_nested(kind):
        return pc.split_pattern(column.cast(pa.string()), "|")
    if field.kind != "numbers":
        return column
    values, offsets = column.combine_chunks(), np.arange(len(column) + 1)
    while pa.types.is_nested(values.type):
        offsets = np.append(0, np.cumsum(pc.list_value_length(values).fill_null(0)))[offsets]
        values = pc.list_flatten(values)
    return pa.ListArray.from_arrays(
        offsets, values.cast(pa.float64(), safe=False), mask=column.combine_chunks().is_null()
    )


# The JSON messages of an MCAP file, by topic.
MAX_RECORD_BYTES = 256 << 20
MAX_INFLATED_BYTES = 2 << 30
HEAD_RECORDS = 20_000  # some seconds of a recording with a fast mouse
_FAULTS = (struct.error, McapError, CRCValidationError, zstandard.ZstdError, RuntimeError, ValueError)


def read_topics(
    reader: SourceReader, path: str, topics: Collection[str], on_cut: Callable[[int], None]
) -> dict[str, pa.Table]:
    """For each topic: `line` (the message's number in the file), `time_ns`, and `text` in lower case.

    The file is read from its start, so one that a crash left without its index keeps its whole messages.
    The topic `gamepad` stands for all that are named after one, and has only their times.
    """
    found: dict[str, tuple[list[int], list[int], list[bytes]]] = {topic: ([], [], []) for topic in topics}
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
                if columns := channels.get(record.channel_id):
                    columns[0].append(count)
                    columns[1].append(record.log_time)
                    columns[2].append(b"{}" if columns is found.get("gamepad") else record.data)
    except _FAULTS as error:
        if not count or reader.tell() < reader.size:
            raise ContentError(path, f"is not a readable MCAP file ({str(error) or 'it ends early'})") from error
        on_cut(count + 1)
    try:
        return {topic: _table(*columns) for topic, columns in found.items()}
    except (pa.ArrowInvalid, OverflowError) as error:
        raise ContentError(path, f"holds a message that cannot be read ({error})") from error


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


def _table(numbers: list[int], times: list[int], texts: list[bytes]) -> pa.Table:
    text = pc.ascii_lower(pa.array(texts, pa.binary()).cast(pa.string()))
    table = pa.table({"line": pa.array(numbers, pa.int64()), "time_ns": pa.array(times, pa.int64()), "text": text})
    return table.sort_by("time_ns")
