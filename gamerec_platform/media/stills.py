"""Images and arrays, which stand in for a video of one frame or of several."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import cache
from importlib.metadata import entry_points
from itertools import islice
from typing import IO, Any, NamedTuple, cast

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from gamerec_platform.media.decoding import MAX_SIDE_PIXELS
from gamerec_platform.media.survey import Kept, Survey
from gamerec_platform.media.video import MAX_FRAMES, Keyframes, Video, open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.recording import RecordingInfo, SourceFile
from gamerec_platform.store.source_reader import SourceReader

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
ARRAY_SUFFIXES = (".npy", ".npz")
STILL_SUFFIXES = (*IMAGE_SUFFIXES, ".exr", *ARRAY_SUFFIXES)
READERS = "gamerec.readers"  # the entry point by which another package adds a format
MAX_STILL_BYTES = 1 << 30
HALF_SKY, FLOAT_SKY = 65504, 1e10  # what renderers write where a ray meets nothing, in half floats and in full ones
# The names that the depth has among several channels or arrays, likeliest first.
_DEPTH_NAMES = (
    r"(.*\.)?depth(\.[zvyr])?",
    r"(?!.*\.[gba]$).*depth.*",
    r"(.*\.)?(?<!normal\.)(?<!position\.)(?<!vector\.)z",
    "y",
    "r",
    ".*",
)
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


class Opened(NamedTuple):
    frames: int
    size: tuple[int, int]
    load: Callable[[int], np.ndarray]  # It gives a frame's pixels.
    bits: int | None = None  # of a whole number in a depth image


class ImageSequence:
    """It answers as a `Video` does. Nothing is decoded until a frame is asked for."""

    has_audio, audio_s, duration_s, damaged_packets, has_raced = False, None, None, 0, False

    def __init__(self, opened: Opened, fps: float | None) -> None:
        self.header_frames, (self.width, self.height), self._load, self.bits = opened
        self.nominal_rate = Fraction(fps or 1).limit_denominator(1001)
        self.time_base, self.packet_bytes = 1 / self.nominal_rate, np.ones(opened.frames, int)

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
                opened = _one(np.asarray(read_by(format, reader, name)), is_depth=values is not None)
            elif not values:
                opened = _picture(reader)
            elif name.lower().endswith(ARRAY_SUFFIXES):
                opened = _array(stack.enter_context(open_array(reader, name, values.channel)))
            else:
                opened = _exr(reader, values.channel) if name.lower().endswith(".exr") else _depth_image(reader, values)
        if not 0 < min(size := opened.size) <= max(size) <= MAX_SIDE_PIXELS:
            raise ContentError(name, f"is {size[0]}×{size[1]}; the limit is {MAX_SIDE_PIXELS} pixels a side")
        if opened.frames > MAX_FRAMES:
            raise ContentError(name, f"has more than {MAX_FRAMES:,} frames, which is the limit")
        yield ImageSequence(opened._replace(load=blaming_the_file()(opened.load)), recording.fps)


def _one(pixels: np.ndarray, is_depth: bool) -> Opened:
    if pixels.dtype.kind not in "uif" or (pixels.ndim != 2 if is_depth else pixels.shape[2:] != (3,)):
        raise ValueError(f"its reader gave an array of {pixels.dtype} in the shape {pixels.shape}")
    return Opened(1, (pixels.shape[1], pixels.shape[0]), lambda _: pixels)


def _picture(reader: SourceReader) -> Opened:
    image = Image.open(cast(IO[bytes], reader), formats=_PILLOW_FORMATS)

    def load(_: int) -> np.ndarray:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # a plain conversion would clip 16 bits to 8
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.asarray(upright.convert("RGB"))

    return Opened(1, image.size, load)


def _depth_image(reader: SourceReader, values: DepthValues) -> Opened:
    image = Image.open(cast(IO[bytes], reader), formats=_PILLOW_FORMATS)
    if len(image.getbands()) == 1 and image.mode != "P":
        bits = 8 if image.mode in ("1", "L") else 16
        return Opened(1, image.size, lambda _: np.asarray(ImageOps.exif_transpose(image)), bits)
    # Pillow cuts colours of 16 bits to 8, and tells of them only in what it will decode.
    bits = 16 if ";16" in str(image.tile[:1]) else 8 * len(values.channel or "R")

    def load(_: int) -> np.ndarray:
        reader.seek(0)
        if (colours := cv2.imdecode(np.frombuffer(reader.readall(), np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("it may be cut short")
        return _unpacked(np.atleast_3d(colours), values)

    return Opened(1, image.size, load, bits)


def _unpacked(colours: np.ndarray, values: DepthValues) -> np.ndarray:
    """Return the number that each pixel of an image in OpenCV's order of colours holds."""
    held, wanted = "BGRA"[: colours.shape[2]], (values.channel or "").upper()
    if not wanted and (colours[..., :3] == colours[..., :1]).all():
        return colours[..., 0]
    if not wanted or not {*wanted} <= {*held} or len(wanted) * colours.itemsize > 4:
        raise ValueError(f'it holds the colours {held}; depth.channel names those of the depth, lowest first, as "RGB"')
    if len(wanted) == 1:
        return colours[..., held.index(wanted)]
    words = np.zeros((*colours.shape[:2], 4 // colours.itemsize), colours.dtype)
    words[..., : len(wanted)] = colours[..., list(map(held.index, wanted))]
    return words.view("<f4" if values.packing == "float" else "<u4")[..., 0]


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
    if sum(len(header["channels"]) for header in headers) * int(width) * int(height) * 4 > MAX_STILL_BYTES:
        raise ValueError(f"it inflates to more than {MAX_STILL_BYTES >> 30} GiB, which is the limit")
    places = {}
    for part, header in enumerate(headers):
        for name in (each.name for each in header["channels"]):
            is_bare = headers[1:] and "." not in name  # Its part's name then says what it holds.
            places[f"{header['name']}.{name}" if is_bare else name] = part, name
    part, name = places[_chosen(list(places), channel)]

    def load(_: int) -> np.ndarray:
        if len(parts := OpenEXR.File(io.BytesIO(data), separate_channels=True).parts) < len(headers):
            raise ValueError("it may be cut short")
        return _without_sky(parts[part].channels[name].pixels)

    return Opened(1, (int(width), int(height)), load)


def _without_sky(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    return np.where((values == HALF_SKY) | (values >= np.float32(FLOAT_SKY)), np.inf, values)


def _chosen(names: list[str], wanted: str | None) -> str:
    """Return the name that is wanted, with or without its layer's; or else the one that is the depth's."""
    for pattern in (re.escape(wanted), rf".*\.{re.escape(wanted)}") if wanted else _DEPTH_NAMES:
        if found := [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]:
            break
    if len(found) != 1:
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
        return _without_sky(np.frombuffer(data, kind).reshape((height, width), order="F" if is_fortran else "C"))

    return Opened(math.prod(stacked), (width, height), load)
