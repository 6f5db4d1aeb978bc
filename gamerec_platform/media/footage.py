"""A session's picture or depth as one run of frames, however many files it lies in."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.stills import Media, open_media
from gamerec_platform.media.video import Keyframes, Video
from gamerec_platform.model.recording import RecordingInfo, SourceFile, Stream
from gamerec_platform.model.schemas import BIG, INT, TEXT, schema
from gamerec_platform.store.location import Location
from gamerec_platform.store.source_reader import SourceReader

# `frame` counts within the file, which holds the session's frames from `file_start` on.
KEYFRAMES = schema(path=TEXT, file_start=INT, file_frames=INT, frame=INT, address=BIG)


@dataclass(frozen=True)
class _Part:
    file: SourceFile
    start: int
    end: int
    keyframes: Keyframes


class Footage:
    """Reads by the keyframe index that a scan stored. Reading on from where the last read ended needs no seek."""

    def __init__(
        self,
        root: Location,
        recording: RecordingInfo,
        stream: Stream,
        index: pa.Table,
        threads: int = 0,
        is_rough: bool = False,
    ) -> None:
        self._root, self.recording, self._threads, self._is_rough = root, recording, threads, is_rough
        self._parts = _parts({file.path: file for file in recording.present(stream)}, index)
        self.frames = self._parts[-1].end if self._parts else 0
        self._files = ExitStack()
        self._open: tuple[_Part, Media] | None = None
        self._decoding: Iterator[av.VideoFrame] = iter(())
        self._next = -1
        self._damaged = np.zeros(0, int)  # in the files that are closed again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.__exit__(*error)  # type: ignore[arg-type]

    def read(self, start: int, end: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """The frames of this range that exist, each with its number."""
        among = (bisect_right(self._parts, frame, key=lambda part: part.end) for frame in (start, end))
        for part in self._parts[next(among) : next(among) + 1]:
            first, last = max(start, part.start), min(end, part.end)
            if first < last:
                self._go_to(part, first)
                for frame in islice(self._decoding, last - first):
                    self._next += 1
                    yield self._next - 1, frame

    def copies(self, start: int, end: int) -> Iterator[tuple[int, bytes, np.ndarray]]:
        """For each file of this range: its first frame in it, and what `Video.copy` gives, or nothing."""
        for part in (part for part in self._parts if part.start < end and part.end > start):
            first, last = max(start, part.start) - part.start, min(end, part.end) - part.start
            reader = SourceReader(self._root / part.file.path, part.file.size_bytes or 0)
            with open_media(reader, part.file, self.recording, 1) as media:
                copy = media.copy(first, last, part.keyframes) if isinstance(media, Video) else None
            yield part.start + first, *(copy or (b"", np.zeros(0, int)))
            if not copy:
                return

    def damaged_frames(self) -> np.ndarray:
        """Among those decoded so far."""
        if self._open is None:
            return self._damaged
        return np.union1d(self._damaged, self._open[0].start + self._open[1].damaged_frames())

    def _go_to(self, part: _Part, frame: int) -> None:
        if self._open is None or self._open[0] is not part:
            self._damaged = self.damaged_frames()
            self._files.close()
            reader = SourceReader(self._root / part.file.path, part.file.size_bytes or 0)
            media = self._files.enter_context(open_media(reader, part.file, self.recording, self._threads))
            if self._is_rough and isinstance(media, Video):
                media.decode_roughly()
            self._open, self._next = (part, media), -1
        keyframes = part.start + part.keyframes.frames
        if 0 <= self._next <= frame and not ((keyframes > self._next) & (keyframes <= frame)).any():
            self._decoding = islice(self._decoding, frame - self._next, None) if frame > self._next else self._decoding
        else:
            self._decoding = self._open[1].frames_from(frame - part.start, part.keyframes)
        self._next = frame


def _parts(files: dict[str, SourceFile], index: pa.Table) -> list[_Part]:
    index = index.filter(pc.is_in(index["path"], pa.array(files, TEXT)))
    paths, starts, lengths, frames, addresses = (index[name].to_numpy() for name in KEYFRAMES.names)
    edges = [*np.flatnonzero(np.diff(starts, prepend=-1)), len(index)]
    return [
        _Part(files[paths[a]], int(starts[a]), int(starts[a] + lengths[a]), Keyframes(frames[a:b], addresses[a:b]))
        for a, b in pairwise(edges)
    ]
