"""The streams that an export adds on request: sound, the other pictures, and the game's own events and state."""

import json
import tempfile
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import av
import numpy as np
import pyarrow as pa
import zstandard

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.video import open_audio
from gamerec_platform.model.recording import RecordingInfo, SourceFile
from gamerec_platform.outputs.export.options import AUDIO, EVENTS, HEARD, NORMALS, POSTHUD, STATE
from gamerec_platform.outputs.export.plan import Source
from gamerec_platform.steps.scan.media_files import SAMPLE_RATE, MediaFile, keyframe_index
from gamerec_platform.store.source_reader import SourceReader

CHANNELS, SAMPLE = 2, np.dtype("<i2")
ROWS_AT_ONCE = 256


def picture_files(recording: RecordingInfo, stream: str) -> list[SourceFile]:
    if stream == NORMALS:
        return list(recording.present("normals"))
    return [file for file in recording.present("rendition") if POSTHUD in Path(file.path).stem.lower()]


def streams_in(source: Source, has_audio: bool) -> set[str]:
    """Return those that the session has."""
    tables = source.tables.rows
    has: dict[str, object] = {AUDIO: has_audio, EVENTS: tables.get("game_events"), STATE: tables.get("game_state")}
    has |= {stream: picture_files(source.recording, stream) for stream in (NORMALS, POSTHUD)}
    return {stream for stream, is_there in has.items() if is_there}


def other_footage(source: Source, stream: str, threads: int) -> Footage:
    """No scan keeps the keyframes of these pictures, so their packets are counted here."""
    files = [file.model_copy(update={"stream": "video"}) for file in picture_files(source.recording, stream)]
    recording = source.recording.model_copy(update={"files": tuple(files)})
    counted = [MediaFile(file, recording, source.root, lambda: None) for file in files]
    for file in counted:
        file.count()
    return Footage(source.root, recording, "video", keyframe_index(counted), threads)


def notes_of(rows: pa.Table) -> Iterator[bytes]:
    """Return a line of JSON for each row, with its events, its state and whether it is heard, where exported."""
    names = [name for name in (HEARD, EVENTS, STATE) if name in rows.column_names]
    return (json.dumps(row).encode() + b"\n" for row in rows.select(names).to_pylist())


def samples_a_row(fps: int) -> int:
    return round(SAMPLE_RATE / fps)


class Soundtrack:
    """A session's sound on its picture's clock. It lies in a scratch file, since a long one may not fit in memory."""

    def __init__(self, source: Source, edges_s: np.ndarray, scratch: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 It is closed with the session.
        self._edges_s, heard = edges_s, []
        self._samples = np.memmap(self._file, SAMPLE, "w+", shape=(round(edges_s[-1] * SAMPLE_RATE) + 1, CHANNELS))
        for first_frame, end_frame, pieces in _sounds(source):
            origin, end = np.rint(edges_s[[first_frame, end_frame]] * SAMPLE_RATE).astype(int)
            for offset, piece in pieces:
                start = origin + max(offset, 0)
                piece = piece[max(-offset, 0) :][: max(end - start, 0)]
                self._samples[start : start + len(piece)] = piece
                heard.append((start, start + len(piece)))
        # A frame is heard if its middle is.
        middles = (edges_s[:-1] + edges_s[1:]) / 2 * SAMPLE_RATE
        starts, ends = np.array(sorted(heard), int).reshape(-1, 2).T
        self.is_heard = middles < np.append(0, ends)[np.searchsorted(starts, middles, side="right")]

    def close(self) -> None:
        self._file.close()

    def write(self, path: Path, first_frame: int, end_frame: int, rows: int, fps: int) -> None:
        """Every row gets the same number of samples. At 29.97 fps that makes the sound a thousandth faster."""
        (start, end), count = self._edges_s[[first_frame, end_frame]] * SAMPLE_RATE, rows * samples_a_row(fps)
        with wave.open(str(path), "wb") as file:
            file.setparams((CHANNELS, SAMPLE.itemsize, SAMPLE_RATE, count, "NONE", ""))
            for done in range(0, count, step := ROWS_AT_ONCE * samples_a_row(fps)):
                places = round(start) + np.arange(done, min(done + step, count)) * (round(end - start) / count)
                before, share = places.astype(int), (places % 1)[:, None]
                one, other = (self._samples.take(before + ahead, axis=0, mode="clip") for ahead in (0, 1))
                file.writeframesraw(np.rint(one * (1 - share) + other * share).astype(SAMPLE).tobytes())


Pieces = Iterator[tuple[int, np.ndarray]]  # Each one's first sample, counted from its file's first picture.


def _sounds(source: Source) -> Iterator[tuple[int, int, Pieces]]:
    """Yield, for each file of the picture, its frames and the sound that goes with them."""
    media = source.index.table("media_files").to_pylist()
    videos = [file for file in media if file["stream"] == "video"]
    edges = np.cumsum([0, *(video["frames"] for video in videos)]).tolist()
    apart = {Path(file["path"]).name.partition(".")[0]: file for file in media if file["stream"] == "audio"}
    sizes = {file.path: file.size_bytes or 0 for file in source.recording.files}
    for video, first, end in zip(videos, edges, edges[1:], strict=False):
        file = apart.get(Path(video["path"]).stem, video)
        read: Callable[[SourceReader, str], Pieces] = _embedded if file is video else _raw
        if file["has_audio"]:
            yield first, end, read(SourceReader(source.root / file["path"], sizes[file["path"]]), file["path"])


def _raw(reader: SourceReader, _: str) -> Pieces:
    stream: IO[bytes] = zstandard.ZstdDecompressor().stream_reader(reader, read_across_frames=True)
    offset = 0
    while len(piece := np.frombuffer(stream.read(1 << 20), SAMPLE).reshape(-1, CHANNELS)):
        yield offset, piece
        offset += len(piece)


def _embedded(reader: SourceReader, name: str) -> Pieces:
    resampler, expected = av.AudioResampler("s16", "stereo", SAMPLE_RATE), 0
    with open_audio(reader, name) as (frames, origin_s):
        for frame in (each for decoded in frames for each in resampler.resample(decoded)):
            stamped = round(((frame.time or 0) - origin_s) * SAMPLE_RATE)
            # Containers round their timestamps to a millisecond, and following those would click.
            offset = expected if abs(stamped - expected) < SAMPLE_RATE // 500 else stamped
            yield offset, frame.to_ndarray().reshape(-1, CHANNELS)
            expected = offset + frame.samples
