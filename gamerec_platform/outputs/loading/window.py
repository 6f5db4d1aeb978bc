"""What a reader of any format returns, and what the readers share."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any, Protocol

import av
import numpy as np
import zstandard
from av.video.reformatter import VideoReformatter

from gamerec_platform.model.errors import ContentError
from gamerec_platform.outputs.export.manifest import ExportedSession
from gamerec_platform.store.location import Location
from gamerec_platform.store.storage import Storage

DAMAGE = (av.FFmpegError, tarfile.TarError, zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError, ValueError)


@dataclass(frozen=True)
class Window:
    """Its records, sound and notes are of every row in its range. Its pictures and depth are of those it takes."""

    session: ExportedSession
    caption: str
    records: np.ndarray
    pictures: np.ndarray  # rows × 3 × height × width
    depth: np.ndarray | None = None  # Codes, or metres where it is of floats.
    others: Mapping[str, np.ndarray] = field(default_factory=dict)  # The other pictures, by stream.
    sound: np.ndarray | None = None  # rows × samples × channels
    notes: list[dict[str, Any]] = field(default_factory=list)


class Reader(Protocol):
    lengths: np.ndarray  # The rows of each sample.

    def read(self, sample: int, rows: range) -> Window: ...


@dataclass(frozen=True)
class ExportFiles:
    """It holds no connection, so each of a loader's workers makes its own."""

    storage: Storage
    uri: str
    sizes: Mapping[str, int]

    def __truediv__(self, name: str) -> Location:
        return self.storage.locate(self.uri) / name

    def open(self, name: str, buffer_bytes: int) -> IO[bytes]:
        return io.BufferedReader(_RangedFile(self / name, self.sizes[name]), buffer_bytes)

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise ContentError((self / name).uri, f"is damaged ({error}); export or fetch it again") from error


class _RangedFile(io.RawIOBase):
    def __init__(self, location: Location, size: int) -> None:
        self._location, self._size, self._position = location, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._position)
        data = self._location.read_range(self._position, wanted) if wanted > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def pictures_in(file: IO[bytes], rows: range, fps: int) -> np.ndarray:
    """Return these pictures of an MP4 file."""
    with av.open(file, "r", format="mp4") as container:
        container.streams.video[0].codec_context.thread_count = 1
        container.seek(rows.start * av.time_base // fps)
        return taken((each for each in container.decode(video=0) if each.time > (rows.start - 0.5) / fps), rows)


def taken(frames: Iterable[av.VideoFrame], rows: range) -> np.ndarray:
    """Return the pictures of these rows, given the frames from the first of them on.

    It works on one thread, with a scaler of its own, since the threads of PyAV's shared one do not survive a fork.
    """
    scaler, pictures, done = VideoReformatter(), np.zeros(0, np.uint8), 0
    for frame in islice(frames, 0, rows[-1] + 1 - rows.start, rows.step):
        if frame.is_corrupt:
            break
        if not done:
            pictures = np.empty((len(rows), 3, frame.height, frame.width), np.uint8)
        pictures[done] = scaler.reformat(frame, format="rgb24", threads=1).to_ndarray().transpose(2, 0, 1)
        done += 1
    if done < len(rows):
        raise ValueError("some of its pictures are lost or spoilt")
    return pictures
