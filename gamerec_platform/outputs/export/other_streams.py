"""The streams that an export adds on request: sound, the other pictures, and the game's own events and state."""

import json
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.sound import CHANNELS, SAMPLE, SAMPLE_RATE, Piece, raw_pieces, sound_files
from gamerec_platform.media.video import embedded_pieces
from gamerec_platform.model.columns import flags_in
from gamerec_platform.outputs.export.options import AUDIO, EVENTS, HEARD, NORMALS, POSTHUD, STATE
from gamerec_platform.outputs.export.plan import Source
from gamerec_platform.steps.scan.media_files import MediaFile, keyframe_index
from gamerec_platform.store.source_reader import SourceReader

ROWS_AT_ONCE = 256


def streams_in(source: Source, has_audio: bool) -> set[str]:
    """Return those that the session has, and in which the audit found no fault."""
    tables = source.tables.rows
    has: dict[str, object] = {AUDIO: has_audio, EVENTS: tables.get("game_events"), STATE: tables.get("game_state")}
    has |= {stream: source.recording.renditions.get(stream) for stream in (NORMALS, POSTHUD)}
    return {stream for stream, is_there in has.items() if is_there}.difference(source.audit.facts["faulty_streams"])


def other_footage(source: Source, stream: str, threads: int) -> Footage:
    """No scan keeps the keyframes of these pictures, so their packets are counted here."""
    file = MediaFile(source.recording.renditions[stream], source.recording, source.root, lambda: None)
    file.count()
    kind = file.source.stream
    return Footage(source.root, source.recording, kind, keyframe_index([file], [kind]), threads)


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
        self.is_heard &= ~flags_in(len(middles), source.audit.facts["sound_gaps"])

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


def _sounds(source: Source) -> Iterator[tuple[int, int, Iterator[Piece]]]:
    """Yield, for each file of the picture, its frames and the sound that goes with them."""
    media = {file["path"]: file for file in source.index.table("media_files").to_pylist()}
    videos, apart = ([path for path in media if media[path]["stream"] == stream] for stream in ("video", "audio"))
    edges = np.cumsum([0, *(media[path]["frames"] for path in videos)]).tolist()
    sizes = {file.path: file.size_bytes or 0 for file in source.recording.files}
    for path, first, end in zip(sound_files(videos, apart), edges, edges[1:], strict=False):
        read = raw_pieces if media[path]["stream"] == "audio" else embedded_pieces
        if media[path]["has_audio"]:
            yield first, end, read(SourceReader(source.root / path, sizes[path]), path)
