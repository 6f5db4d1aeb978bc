"""What lets a whole stretch be read from any place: where each row's bytes lie, and an index of the stretches.

A stretch's `seek` member has a record for each row, with its values and its addresses in the other members. So a
window costs one read of its records and one of each stream, however long the stretch is.
"""

import json
import tarfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from gamerec_platform.model.schemas import BIG, INT, NAMES, TEXT, schema
from gamerec_platform.outputs.export.records import RECORD

SEEK, INDEX = "seek", "index.parquet"
ADDRESS = np.dtype([("offset", "<u8"), ("size", "<u4"), ("crc", "<u4"), ("is_key", "?")])
ZSTD_LEVEL = 3
STRETCHES = schema(
    shard=TEXT,
    session_id=TEXT,
    rows=INT,
    record=TEXT,  # The type of its records, as JSON.
    offsets=pa.map_(TEXT, BIG),  # Where each member begins in the shard, by suffix.
    setups=pa.map_(TEXT, pa.binary()),  # What a decoder must know of each video before its first packet.
    caption_frames=pa.list_(pa.list_(INT)),
    captions=NAMES,
)


def packet_addresses(video: Path) -> np.ndarray:
    """Return an address for each picture. The encoder stores them in the order in which they are shown."""
    with av.open(video) as container:
        packets = (packet for packet in container.demux(video=0) if packet.size)
        return np.fromiter(((p.pos, p.size, zlib.crc32(p), p.is_keyframe) for p in packets), ADDRESS)


def write_pieces(path: Path, pieces: Iterable[bytes]) -> np.ndarray:
    """Compress each row's bytes apart, and return their addresses. Together they are still one Zstandard file."""
    compressor = zstandard.ZstdCompressor(ZSTD_LEVEL)

    def write(file: IO[bytes], piece: bytes) -> tuple[int, int, int, bool]:
        packed = compressor.compress(piece)
        return file.tell(), file.write(packed), zlib.crc32(packed), True

    with path.open("wb") as file:
        return np.fromiter((write(file, piece) for piece in pieces), ADDRESS)


def write_seek(path: Path, records: np.ndarray, addresses: Mapping[str, np.ndarray]) -> list[tuple]:
    """Return the type of what was written, as NumPy describes it."""
    seek = np.zeros(len(records), [("values", RECORD), ("crc", "<u4"), *((suffix, ADDRESS) for suffix in addresses)])
    seek["values"], seek["crc"] = records, checksums(records)
    for suffix, own in addresses.items():
        seek[suffix] = own
    seek.tofile(path)
    return seek.dtype.descr


def checksums(records: np.ndarray) -> np.ndarray:
    """Return a number for each record that is never 0, so that zeros in a shard do not pass for values."""
    octets = np.ascontiguousarray(records).view(np.uint8).reshape(len(records), -1)
    return 1 + np.einsum("rb,b->r", octets, np.arange(1, octets.shape[1] + 1, dtype=np.uint32), dtype=np.uint32)


def write_index(export: Path, shards: Sequence[str], out: Path) -> None:
    rows = []
    for shard in shards:
        with tarfile.open(export / shard) as tar:
            for _, own in groupby(tar.getmembers(), lambda member: member.name.partition(".")[0]):
                rows.append(_indexed(tar, {member.name.partition(".")[2]: member for member in own}) | {"shard": shard})
    pq.write_table(pa.Table.from_pylist(rows, STRETCHES), out / INDEX, compression="zstd", write_page_checksum=True)


def _indexed(tar: tarfile.TarFile, members: Mapping[str, tarfile.TarInfo]) -> dict[str, object]:
    def opened(suffix: str) -> IO[bytes]:
        file = tar.extractfile(members[suffix])
        assert file
        return file

    def setup(suffix: str) -> bytes | None:
        with av.open(opened(suffix), "r", format="mp4") as video:
            return video.streams.video[0].codec_context.extradata

    about = json.load(opened("json"))
    return {
        "session_id": about["session_id"],
        "rows": len(about["rows"]["frame"]),
        "record": json.dumps(about["seek_type"]),
        "offsets": {suffix: member.offset_data for suffix, member in members.items()},
        "setups": {suffix: setup(suffix) for suffix in members if suffix.endswith("mp4")},
        "caption_frames": [[each["start_frame"], each["end_frame"]] for each in about["captions"]],
        "captions": [each["caption"] for each in about["captions"]],
    }
