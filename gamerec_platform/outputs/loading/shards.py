"""Read WebDataset shards: clips whole, and whole stretches by the addresses of their rows."""

import hashlib
import io
import json
import tarfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePosixPath

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zstandard

from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.schemas import FRAMES, LOOK
from gamerec_platform.model.wording import listed
from gamerec_platform.outputs.export.encoder import CODEC, KEYFRAME_EVERY
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.options import EVENTS, HEARD, SPLITS, STATE
from gamerec_platform.outputs.export.other_streams import CHANNELS, SAMPLE, samples_a_row
from gamerec_platform.outputs.export.plan import Picked, caption_of
from gamerec_platform.outputs.export.records import as_records, records_of_rows
from gamerec_platform.outputs.export.stretches import INDEX, SEEK, checksums
from gamerec_platform.outputs.export.webdataset import (
    ABOUT,
    CODE_TYPE,
    DEPTH,
    DEPTH_PIECES,
    NOTES,
    SOUND,
    VIDEO,
    suffixes_of,
)
from gamerec_platform.outputs.loading.window import ExportFiles, Window, pictures_in, taken

Members = dict[str, tuple[int, int]]  # The offset and the size of each of a clip's files in its shard, by suffix.
WAV_HEADER_BYTES = 44
ROWS = pa.unify_schemas([FRAMES, LOOK])


def _sound(data: bytes, fps: int) -> np.ndarray:
    return np.frombuffer(data, SAMPLE).reshape(-1, samples_a_row(fps), CHANNELS)


def _others(videos: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {suffix.partition(".")[0]: pictures for suffix, pictures in videos.items() if suffix != VIDEO}


class Clips:
    def __init__(self, files: ExportFiles, manifest: Manifest, split: str | None) -> None:
        self._files, self._fps = files, manifest.options.fps
        self._sessions = {each.session_id: each for each in manifest.sessions}
        names = [name for name in manifest.files if name.endswith(".tar") and split in (None, name.split("/")[0])]
        # An export's shard holds a part of one session, and a publication's may hold many sessions.
        names.sort(key=lambda name: (SPLITS.index(name.split("/")[0]), *map(int, PurePosixPath(name).stem.split("-"))))
        listings = zip(names, (files / "").map(self._members_of, names), strict=True)
        self._clips = [(name, members) for name, clips in listings for members in clips]
        self.lengths = np.full(len(self._clips), manifest.rows_a_clip)
        sessions = [each for each in manifest.sessions if split in (None, each.split)]
        found = sum(len(members) for _, members in self._clips)
        due = sum(each.clips * len(suffixes_of(each, manifest.options)) for each in sessions)
        if found != due:  # Only a few kilobytes at a shard's end can be lost in this way.
            cause = f"one of {listed(names, 10)} is damaged: {found} of the clips' {due} files are there"
            raise ContentError(files.uri, f"{cause}; export or fetch it again")

    def _members_of(self, shard: str) -> list[Members]:
        """For each clip. A tar file has no index, and zeros look like its end."""
        clips: dict[str, Members] = {}
        end, file = 0, self._files.open(shard, 2 * tarfile.BLOCKSIZE)
        with self._files.blaming(shard), tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                key, _, kind = member.name.partition(".")
                clips.setdefault(key, {})[kind] = member.offset_data, member.size
                end = member.offset_data + member.size
            if not clips or self._files.sizes[shard] - end > tarfile.RECORDSIZE + 2 * tarfile.BLOCKSIZE:
                raise ValueError(f"its clips end at byte {end:,}, which is too early")
        return list(clips.values())

    def read(self, sample: int, rows: range) -> Window:
        (shard, members), spanned = self._clips[sample], slice(rows.start, rows.stop)
        start, end = min(members.values())[0], sum(max(members.values()))
        whole = (self._files / shard).read_range(start, end - start)
        data = {suffix: whole[offset - start :][:size] for suffix, (offset, size) in members.items()}
        with self._files.blaming(shard):
            about, videos = json.loads(data[ABOUT]), {}
            for suffix in (suffix for suffix in data if suffix.endswith(VIDEO)):
                if about.get(f"{suffix}_sha256") not in (None, hashlib.sha256(data[suffix]).hexdigest()):
                    raise ValueError("a clip's pictures are not those that were written")
                videos[suffix] = pictures_in(io.BytesIO(data[suffix]), rows, self._fps)
            depth = dict(np.load(io.BytesIO(data[DEPTH]))) if DEPTH in data else {}  # Reading it checks it.
            session, columns = self._sessions[about["session_id"]], about["rows"]
            table = pa.table(
                {k: pa.array(v[spanned], ROWS.field(k).type) for k, v in columns.items() if k in ROWS.names}
            )
            noted = [name for name in (HEARD, EVENTS, STATE) if name in columns]
            return Window(
                session,
                about.get("caption") or "",
                records_of_rows(table, session),
                videos[VIDEO],
                depth.get("metres", depth["codes"])[rows] if depth else None,
                _others(videos),
                _sound(data[SOUND][WAV_HEADER_BYTES:], self._fps)[spanned] if SOUND in data else None,
                pa.table({name: columns[name][spanned] for name in noted}).to_pylist(),
            )


class Stretches:
    def __init__(self, files: ExportFiles, manifest: Manifest, split: str | None) -> None:
        self._files, self._manifest = files, manifest
        self._sessions = {each.session_id: each for each in manifest.sessions if split in (None, each.split)}
        try:
            index = pq.read_table(pa.BufferReader((files / INDEX).read_bytes()), page_checksum_verification=True)
        except (pa.ArrowException, OSError) as error:
            raise ContentError((files / INDEX).uri, f"cannot be read ({error}); export it again") from error
        self._index = index.filter(pc.is_in(index["session_id"], pa.array(self._sessions, pa.string())))
        self.lengths = self._index["rows"].to_numpy()

    def read(self, sample: int, rows: range) -> Window:
        (entry,) = self._index.slice(sample, 1).to_pylist(maps_as_pydicts="strict")
        with self._files.blaming(entry["shard"]):
            return self._read(entry, rows)

    def _read(self, entry: dict, rows: range) -> Window:
        shard, offsets, manifest = self._files / entry["shard"], entry["offsets"], self._manifest
        kind = np.dtype(_as_described(json.loads(entry["record"])))
        lead = min(rows.start, KEYFRAME_EVERY - 1)  # The nearest keyframe lies among so many earlier rows.
        first, count = rows.start - lead, lead + rows.stop - rows.start
        seek = np.frombuffer(shard.read_range(offsets[SEEK] + first * kind.itemsize, count * kind.itemsize), kind)
        if len(seek) < count or (checksums(seek["values"]) != seek["crc"]).any():
            raise ValueError("a stretch's rows are not those that were written")

        def pieces(suffix: str, addresses: np.ndarray) -> Iterator[memoryview]:
            start, end = int(addresses["offset"][0]), int(addresses["offset"][-1] + addresses["size"][-1])
            if not 0 < end - start <= self._files.sizes[entry["shard"]]:
                raise ValueError("a stretch's addresses are not those that were written")
            data = memoryview(shard.read_range(offsets[suffix] + start, end - start))
            for offset, size, crc, _ in addresses.tolist():
                if zlib.crc32(piece := data[offset - start :][:size]) != crc or not size:
                    raise ValueError(f"a stretch's {suffix} is not what was written")
                yield piece

        def video(suffix: str) -> np.ndarray:
            keyframe = int(np.flatnonzero(seek[suffix]["is_key"][: lead + 1]).max())
            decoder = av.CodecContext.create(CODEC, "r")
            assert isinstance(decoder, av.VideoCodecContext)
            decoder.thread_count, decoder.extradata = 1, entry["setups"][suffix]
            packets = map(av.Packet, pieces(suffix, seek[suffix][keyframe : lead + rows[-1] + 1 - rows.start]))
            frames = (frame for packet in chain(packets, [None]) for frame in decoder.decode(packet))
            return taken(islice(frames, lead - keyframe, None), rows)

        own, depth, sound, notes = seek[lead:], None, None, []
        videos, unpack = {suffix: video(suffix) for suffix in entry["setups"]}, zstandard.ZstdDecompressor().decompress
        if DEPTH_PIECES in offsets:
            maps = b"".join(map(unpack, pieces(DEPTH_PIECES, own[DEPTH_PIECES][:: rows.step])))
            depth = np.frombuffer(maps, CODE_TYPE).reshape(len(rows), manifest.height, manifest.width)
        if SOUND in offsets:
            size = samples_a_row(manifest.options.fps) * CHANNELS * SAMPLE.itemsize
            data = shard.read_range(offsets[SOUND] + WAV_HEADER_BYTES + rows.start * size, len(own) * size)
            sound = _sound(data, manifest.options.fps)
        if NOTES in offsets:
            notes = [json.loads(unpack(piece)) for piece in pieces(NOTES, own[NOTES])]
        values, frames = own["values"], own["values"]["source_frame"]
        captions = [Picked(a, b, text) for (a, b), text in zip(entry["caption_frames"], entry["captions"], strict=True)]
        return Window(
            self._sessions[entry["session_id"]],
            caption_of(captions, frames[0], frames[-1] + 1),
            as_records({name: values[name] for name in values.dtype.names or ()}, len(values)),
            videos[VIDEO],
            depth,
            _others(videos),
            sound,
            notes,
        )


def _as_described(fields: list | str) -> list | str:
    """JSON has made lists of the pairs that describe a type to NumPy."""
    return fields if isinstance(fields, str) else [(name, _as_described(kind)) for name, kind in fields]
