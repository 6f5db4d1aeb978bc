"""A session's picture or depth as one run of frames, however many files it lies in."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Literal, Self

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.video import Keyframes, Video, open_video
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.schemas import BIG, INT, TEXT, schema
from gamerec_platform.store.location import Location
from gamerec_platform.store.storage import SourceReader

# `frame` counts within the file, which holds the session's frames from `file_start` on.
KEYFRAMES = schema(path=TEXT, file_start=INT, file_frames=INT, frame=INT, address=BIG)


@dataclass(frozen=True)
class _Part:
    path: str
    size: int
    start: int
    end: int
    keyframes: Keyframes


class Footage:
    """Reads by the keyframe index that a scan stored. Reading on from where the last read ended needs no seek."""

    def __init__(
        self,
        root: Location,
        recording: RecordingInfo,
        stream: Literal["video", "depth"],
        index: pa.Table,
        threads: int = 0,
    ) -> None:
        self._root, self._threads = root, threads
        self._parts = [
            _part(file.path, file.size_bytes or 0, rows)
            for file in recording.present(stream)
            if len(rows := index.filter(pc.field("path") == file.path))
        ]
        self.frames = self._parts[-1].end if self._parts else 0
        self._files = ExitStack()
        self._open: tuple[_Part, Video] | None = None
        self._decoding: Iterator[av.VideoFrame] = iter(())
        self._next = -1
        self._damaged = np.zeros(0, int)  # in the files that are closed again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.__exit__(*error)  # type: ignore[arg-type]

    def read(self, start: int, end: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """The frames of this range that exist, each with its number."""
        for part in self._parts:
            first, last = max(start, part.start), min(end, part.end)
            if first < last:
                self._go_to(part, first)
                for frame in islice(self._decoding, last - first):
                    self._next += 1
                    yield self._next - 1, frame

    def damaged_frames(self) -> np.ndarray:
        """Among those decoded so far."""
        if self._open is None:
            return self._damaged
        return np.union1d(self._damaged, self._open[0].start + self._open[1].damaged_frames())

    def _go_to(self, part: _Part, frame: int) -> None:
        if self._open is None or self._open[0] is not part:
            self._damaged = self.damaged_frames()
            self._files.close()
            reader = SourceReader(self._root / part.path, part.size)
            self._open, self._next = (part, self._files.enter_context(open_video(reader, part.path, self._threads))), -1
        keyframes = part.start + part.keyframes.frames
        if 0 <= self._next <= frame and not ((keyframes > self._next) & (keyframes <= frame)).any():
            self._decoding = islice(self._decoding, frame - self._next, None) if frame > self._next else self._decoding
        else:
            self._decoding = self._open[1].frames_from(frame - part.start, part.keyframes)
        self._next = frame


def _part(path: str, size: int, rows: pa.Table) -> _Part:
    start, frames = rows["file_start"][0].as_py(), rows["file_frames"][0].as_py()
    return _Part(path, size, start, start + frames, Keyframes(rows["frame"].to_numpy(), rows["address"].to_numpy()))
