"""Images and arrays, which stand in for a video of one frame or of several."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import cache
from importlib.metadata import entry_points
from itertools import islice
from typing import IO, Any, cast

import av
import numpy as np
from PIL import Image, ImageOps

from gamerec_platform.media.video import MAX_FRAMES, MAX_SIDE_PIXELS, Kept, Keyframes, Survey, Video, open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import RecordingInfo, SourceFile
from gamerec_platform.store.source_reader import SourceReader

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
ARRAY_SUFFIXES = (".npy", ".npz")
STILL_SUFFIXES = (*IMAGE_SUFFIXES, ".exr", *ARRAY_SUFFIXES)
READERS = "gamerec.readers"  # the entry point by which another package adds a format
MAX_STILL_BYTES = 1 << 30
_PILLOW_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PPM")
_FAULTS = (OSError, ValueError, RuntimeError, SyntaxError, EOFError, zipfile.BadZipFile, Image.DecompressionBombError)


@cache
def installed_readers() -> dict[str, Any]:
    return {point.name: point for point in entry_points(group=READERS)}


def read_by(format: str, reader: SourceReader, name: str) -> Any:
    if format not in installed_readers():
        known = ", ".join(installed_readers()) or "none"
        raise ContentError(name, f"is in the format {format!r}, which no installed package reads; they read: {known}")
    try:
        return installed_readers()[format].load()(io.BufferedReader(reader))
    except Exception as error:  # it is another package's code
        if reader.failure or isinstance(error, MemoryError):
            raise
        raise ContentError(name, f"cannot be read as {format} ({error})") from error


class ImageSequence:
    """It answers as a `Video` does. Nothing is decoded until a frame is asked for."""

    has_audio, audio_s, duration_s, damaged_packets, has_raced = False, None, None, 0, False

    def __init__(self, count: int, size: tuple[int, int], load: Callable[[int], np.ndarray], fps: float | None) -> None:
        self.header_frames, (self.width, self.height), self._load = count, size, load
        self.nominal_rate = Fraction(fps or 1).limit_denominator(1001)
        self.time_base, self.packet_bytes = 1 / self.nominal_rate, np.ones(count, int)

    def packets(self) -> Iterator[None]:
        return iter(())

    def frames(self) -> Iterator[av.VideoFrame]:
        return self.frames_from(0, self.keyframes())

    def survey(self, survey: Survey[Kept], first: int) -> Iterator[Kept]:
        return survey.in_order(self.frames(), first)

    def frames_from(self, start: int, keyframes: Keyframes) -> Iterator[av.VideoFrame]:
        for pixels in map(self._load, range(start, self.header_frames)):
            is_whole = pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2
            form, kind = (
                ("rgb24", "u1") if pixels.ndim == 3 else ("gray16le", "<u2") if is_whole else ("grayf32le", "<f4")
            )
            yield av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, kind), form)

    def frames_between(self, start_s: float, end_s: float) -> Iterator[av.VideoFrame]:
        first, last = (round(time_s * self.nominal_rate) for time_s in (max(start_s, 0), end_s))
        return islice(self.frames_from(first, self.keyframes()), last - first + 1)

    def timestamps(self) -> np.ndarray:
        return np.arange(self.header_frames)

    def keyframes(self) -> Keyframes:
        return Keyframes(self.timestamps(), self.timestamps())

    def damaged_frames(self) -> np.ndarray:
        return np.zeros(0, int)


Media = Video | ImageSequence


@contextmanager
def open_media(reader: SourceReader, file: SourceFile, recording: RecordingInfo, threads: int = 0) -> Iterator[Media]:
    """A fault in the content is a ContentError, here and inside the block; an I/O error stays an OSError."""
    values, name = recording.depth_values if file.stream == "depth" else None, file.path
    format = values.format if values else recording.picture_format
    if not (format or name.lower().endswith(STILL_SUFFIXES)):
        with open_video(reader, name, threads) as video:
            yield video
        return

    @contextmanager
    def blaming_the_file() -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            if reader.failure:
                raise reader.failure from error
            cause = "it is no image of a known kind" if isinstance(error, Image.UnidentifiedImageError) else error
            raise ContentError(name, f"cannot be decoded ({cause})" if reader.size else "is empty") from error

    with ExitStack() as stack:
        with blaming_the_file():
            if format:
                count, size, load = _one(np.asarray(read_by(format, reader, name)), is_depth=values is not None)
            elif name.lower().endswith(ARRAY_SUFFIXES) and values:
                count, size, load = _array(stack.enter_context(open_array(reader, name, values.channel)))
            elif name.lower().endswith(".exr") and values:
                count, size, load = _exr(reader, values.channel)
            else:
                count, size, load = _image(reader, is_depth=values is not None)
        if not 0 < min(size) <= max(size) <= MAX_SIDE_PIXELS:
            raise ContentError(name, f"is {size[0]}×{size[1]}; the limit is {MAX_SIDE_PIXELS} pixels a side")
        if count > MAX_FRAMES:
            raise ContentError(name, f"has more than {MAX_FRAMES:,} frames, which is the limit")
        yield ImageSequence(count, size, blaming_the_file()(load), recording.fps)


Opened = tuple[int, tuple[int, int], Callable[[int], np.ndarray]]  # frames, their size, and how to get one


def _one(pixels: np.ndarray, is_depth: bool) -> Opened:
    if pixels.dtype.kind not in "uif" or (pixels.ndim != 2 if is_depth else pixels.shape[2:] != (3,)):
        raise ValueError(f"its reader gave an array of {pixels.dtype} in the shape {pixels.shape}")
    return 1, (pixels.shape[1], pixels.shape[0]), lambda _: pixels


def _image(reader: SourceReader, is_depth: bool) -> Opened:
    image = Image.open(cast(IO[bytes], reader), formats=_PILLOW_FORMATS)
    if is_depth and (len(image.getbands()) > 1 or image.mode == "P"):
        raise ValueError(f"it holds {image.mode} colours, and depth must have one channel")

    def load(_: int) -> np.ndarray:
        upright = ImageOps.exif_transpose(image)
        if not is_depth and upright.mode.startswith("I"):  # a plain conversion would clip 16 bits to 8
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.asarray(upright if is_depth else upright.convert("RGB"))

    return 1, image.size, load


def _exr(reader: SourceReader, channel: str | None) -> Opened:
    import OpenEXR

    if reader.size > MAX_STILL_BYTES:
        raise ValueError(f"it is larger than {MAX_STILL_BYTES >> 30} GiB, which is the limit")
    data = reader.readall()
    headers = [part.header for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts]
    if not headers:
        raise ValueError("it is no EXR image")
    width, height = np.max(
        [high.astype(np.int64) - low + 1 for low, high in (h["dataWindow"] for h in headers)], axis=0
    )
    names = [each.name for each in headers[0]["channels"]]
    if sum(len(header["channels"]) for header in headers) * int(width) * int(height) * 4 > MAX_STILL_BYTES:
        raise ValueError(f"it inflates to more than {MAX_STILL_BYTES >> 30} GiB, which is the limit")
    name = _chosen(names, channel or next((usual for usual in ("Z", "Y", "R") if usual in names), None))

    def load(_: int) -> np.ndarray:
        if not (parts := OpenEXR.File(io.BytesIO(data), separate_channels=True).parts):
            raise ValueError("it may be cut short")
        return parts[0].channels[name].pixels

    return 1, (int(width), int(height)), load


def _chosen(names: list[str], wanted: str | None) -> str:
    if len(found := [name for name in names if (wanted or name).lower() == name.lower()]) != 1:
        raise ValueError(f"depth.channel must name one of those that it holds: {', '.join(names[:40])}")
    return found[0]


@contextmanager
def open_array(reader: SourceReader, name: str, member: str | None) -> Iterator[IO[bytes]]:
    if not name.lower().endswith(".npz"):
        yield reader  # type: ignore[misc]
        return
    with zipfile.ZipFile(reader) as archive:
        members = [each.removesuffix(".npy") for each in archive.namelist() if each.endswith(".npy")]
        with archive.open(f"{_chosen(members, member)}.npy") as file:
            yield file


def array_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)


def _array(file: IO[bytes]) -> Opened:
    """A stack of maps is read one at a time, since an hour of them fits in no memory."""
    given, is_fortran, kind = array_header(file)
    shape, start = [side for side in given if side != 1], file.tell()
    if kind.kind not in "uif" or len(shape) not in (2, 3) or (is_fortran and len(shape) == 3):
        raise ValueError(f"it holds {kind} in the shape {given}, which is no depth map and no stack of them in C order")
    *stacked, height, width = shape
    size = height * width * kind.itemsize

    def load(frame: int) -> np.ndarray:
        file.seek(start + frame * size)
        if len(data := file.read(size)) < size:
            raise ValueError("it is cut short")
        return np.frombuffer(data, kind).reshape((height, width), order="F" if is_fortran else "C")

    return math.prod(stacked), (width, height), load
