"""A decoded frame as a player shows it: its pixels, its depth codes, and the stills that are kept of it."""

import io
import threading
from functools import lru_cache

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation
from PIL import Image

from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.recording import DepthEncoding, RecordingInfo
from gamerec_platform.model.repair import from_z_buffer
from gamerec_platform.model.settings import Blanks

Filters = tuple[tuple[str, str], ...]  # FFmpeg's, each with its arguments
UNTAGGED = 2
HDR_TRANSFERS = (16, 18)  # PQ and HLG
HD_LONG_SIDE, SD_SHORT_SIDE = 1280, 576


def turns_of(frame: av.VideoFrame) -> Filters:
    """What the display matrix asks for, to the nearest quarter turn. It may mirror the picture too."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return ()
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    is_sideways = abs(b) > abs(a)
    across, down = (c, b) if is_sideways else (a, d)
    steps = {("transpose", "cclock_flip"): is_sideways, ("hflip", ""): across < 0, ("vflip", ""): down < 0}
    return tuple(step for step, is_needed in steps.items() if is_needed)


def as_shown(frame: av.VideoFrame, turns: Filters) -> av.VideoFrame:
    short_side, long_side = sorted((frame.width, frame.height))
    if frame.colorspace == UNTAGGED and (long_side >= HD_LONG_SIDE or short_side > SD_SHORT_SIDE):
        frame.colorspace = Colorspace.ITU709
    # vflip only negates the stride of the rows, which NumPy cannot view.
    return _filtered(frame, (*turns, ("copy", ""))) if turns else frame


def tone_mapped(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """HDR comes back as BT.709 at this size, since mapping costs by the pixel. Any other frame is left as it is."""
    if frame.color_trc not in HDR_TRANSFERS:
        return frame
    colours = "out_transfer=bt709:out_primaries=bt709:intent=perceptual"
    return _filtered(frame, (("scale", f"{width}:{height}:flags=area:{colours}"), ("format", "rgb24")))


def _filtered(frame: av.VideoFrame, filters: Filters) -> av.VideoFrame:
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )
    graph = _graph(source, filters, threading.get_ident())
    graph.vpush(frame)
    return graph.vpull()


@lru_cache(maxsize=32)
def _graph(source: str, filters: Filters, thread: int) -> av.filter.Graph:
    """Setting up a tone map takes seconds. A graph holds frames, so each thread has its own."""
    graph = av.filter.Graph()
    steps = (("buffer", source), *filters, ("buffersink", ""))
    graph.link_nodes(*(graph.add(name, arguments or None) for name, arguments in steps)).configure()
    return graph


# The pixels of a decoded frame.
_LUMA_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
# FFmpeg's quick way to RGB comes out two levels too dark.
_TRUE_COLOURS = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def luma(frame: av.VideoFrame) -> np.ndarray:
    """8-bit brightness. For the usual formats this is a view of the decoder's own memory."""
    return plane(frame if frame.format.name in _LUMA_FIRST else frame.reformat(format="yuv420p"), np.uint8)


def plane(frame: av.VideoFrame, dtype: type | np.dtype) -> np.ndarray:
    """The first plane as it is stored, less the padding of its rows."""
    first = frame.planes[0]
    rows: np.ndarray = np.frombuffer(memoryview(first), dtype).reshape(-1, first.line_size // np.dtype(dtype).itemsize)
    return rows[: frame.height, : frame.width]


def rgb(frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
    return tone_mapped(frame, width, height).reformat(width, height, "rgb24", interpolation=_TRUE_COLOURS).to_ndarray()


def covered(blanks: Blanks, width: int, height: int) -> list[list[int]]:
    """Left, top, right and bottom in pixels: even, and wide enough for what scaling has smeared over the edge."""
    halves = np.reshape(blanks, (-1, 2, 2)) * (width / 2, height / 2)
    return (2 * np.hstack([np.floor(halves[:, 0] - 0.5).clip(0), np.ceil(halves[:, 1] + 0.5)])).astype(int).tolist()


def blanked(pixels: np.ndarray, blanks: Blanks) -> np.ndarray:
    pixels = pixels.copy() if blanks else pixels
    for left, top, right, bottom in covered(blanks, pixels.shape[1], pixels.shape[0]):
        pixels[top:bottom, left:right] = 0
    return pixels


def fitted(width: int, height: int, short_side: int) -> tuple[int, int]:
    """The size with the same shape whose short side is at most `short_side`."""
    scale = min(1, short_side / min(width, height))
    return round(width * scale), round(height * scale)


def encode_image(pixels: np.ndarray, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def decode_image(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data)))


# Depth codes, the distances that they stand for, and their picture in grey.
Z_BUFFER_FROM = 0.9  # A scene that is ten times as far as the near plane has such a value.
GLANCE_EVERY = 16
CODES = 1024
NEAR_M, FAR_M = 0.1, 100.0  # the ends of the grey scale
_TEN_BIT = ("yuv420p10le", "yuv422p10le", "yuv444p10le", "gray10le")


def depth_values(frame: av.VideoFrame, name: str) -> np.ndarray:
    """Straight from the luma plane: any conversion would clip the codes of a stream that is not tagged full range."""
    form = frame.format
    if form.is_rgb or form.has_palette or not (form.is_planar or len(form.components) == 1):
        raise ContentError(name, f"holds {form.name} frames, and depth must be grey or the luma of planar YUV")
    kind = {1: "u1", 2: "u2", 4: "f4"}[(form.components[0].bits + 7) // 8]
    return plane(frame, np.dtype(kind).newbyteorder(">" if form.is_big_endian else "<"))


def depth_codes(frame: av.VideoFrame, name: str, recording: RecordingInfo) -> np.ndarray:
    """In 10 bits, which is all that the audit and the samples need."""
    if recording.depth and recording.depth_values:
        if (values := depth_values(frame, name)).dtype.kind == "u":
            return _codes_by_value(recording.depth_values, recording.depth)[values]
        return recording.depth.codes(recording.depth_values.metres(values).astype(np.float32))
    if frame.format.name not in _TEN_BIT:
        raise ContentError(name, f"holds {frame.format.name} frames, and depth must be 10-bit")
    return plane(frame, np.uint16)


def looks_like_z_buffer(frame: av.VideoFrame, name: str, recording: RecordingInfo) -> bool:
    """A raw z-buffer holds 1 − near / z, so all of a scene lies just below 1. Its codes would hide the scene."""
    if not recording.depth_values:
        return False
    metres = recording.depth_values.metres(depth_values(frame, name)[::GLANCE_EVERY, ::GLANCE_EVERY])
    below = metres[metres < 1]
    return bool(below.size and not (metres > 1).any() and np.median(below) > Z_BUFFER_FROM)


def z_buffer_codes(frame: av.VideoFrame, name: str, recording: RecordingInfo) -> np.ndarray:
    assert recording.depth and recording.depth_values
    return recording.depth.codes(from_z_buffer(recording.depth_values.metres(depth_values(frame, name))))


@lru_cache(maxsize=8)
def _codes_by_value(values: DepthValues, encoding: DepthEncoding) -> np.ndarray:
    return encoding.codes(values.metres(np.arange(1 << 16)))


def resize_codes(codes: np.ndarray, width: int, height: int) -> np.ndarray:
    """By nearest pixel, because the mean of two depths is a surface that does not exist."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip((height, width), codes.shape, strict=True)
    )
    return codes[rows][:, columns]


def metres_by_code(encoding: DepthEncoding) -> np.ndarray:
    """NaN for the codes that have no depth."""
    codes = np.arange(CODES)
    return np.where(codes <= encoding.max_valid_code, encoding.metres(codes), np.nan)


def median_depth(codes: np.ndarray, encoding: DepthEncoding) -> float | None:
    valid = codes[codes <= encoding.max_valid_code]
    return float(np.median(metres_by_code(encoding)[valid])) if valid.size else None


def draw_depth(codes: np.ndarray, encoding: DepthEncoding) -> np.ndarray:
    """Grey on a fixed log scale, near black and far white. Sky is the far end."""
    metres = np.clip(np.nan_to_num(metres_by_code(encoding), nan=FAR_M), NEAR_M, FAR_M)
    return np.round(255 * np.log(metres / NEAR_M) / np.log(FAR_M / NEAR_M)).astype(np.uint8)[codes]


# A frame and its depth, small enough to keep and larger than any model's input.
SHORT_SIDE, MODEL_SIDE = 360, 224
JPEG_QUALITY = 92
BLANK_SPREAD = 1.5  # in levels of each colour; a dark scene still has several


def picture_sample(frame: av.VideoFrame) -> tuple[bytes, bool]:
    """A JPEG, and whether the picture is blank."""
    pixels = rgb(frame, *fitted(frame.width, frame.height, SHORT_SIDE))
    is_blank = bool(pixels[::2, ::2].reshape(-1, 3).std(axis=0).max() < BLANK_SPREAD)
    return encode_image(pixels, "JPEG", quality=JPEG_QUALITY), is_blank


def model_sample(frame: av.VideoFrame) -> bytes:
    """A PNG of exactly what SigLIP's own preprocessing makes of the frame.

    A JPEG would move its embedding, and so would any other conversion to RGB than FFmpeg's usual one.
    """
    image = tone_mapped(frame, *fitted(frame.width, frame.height, SHORT_SIDE)).to_image()
    squashed = image.resize((MODEL_SIDE, MODEL_SIDE), Image.Resampling.BICUBIC)
    return encode_image(np.asarray(squashed), "PNG", compress_level=1)


def depth_sample(codes: np.ndarray) -> bytes:
    """A 16-bit PNG of the codes themselves."""
    height, width = codes.shape
    return encode_image(resize_codes(codes, *fitted(width, height, SHORT_SIDE)), "PNG", compress_level=1)
