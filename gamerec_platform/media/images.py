"""A decoded frame as a player shows it, and its pixels."""

import io
import threading
from functools import lru_cache

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation
from PIL import Image

from gamerec_platform.model.settings import Blanks

Filters = tuple[tuple[str, str], ...]  # FFmpeg's, each with its arguments
UNTAGGED = 2
HDR_TRANSFERS = (16, 18)  # PQ and HLG
HD_LONG_SIDE, SD_SHORT_SIDE = 1280, 576
NVDEC_TEN_BIT = "p010le"  # Its ten bits are the upper ones of sixteen.
_LUMA_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
# FFmpeg's quick way to RGB comes out two levels too dark.
_TRUE_COLOURS = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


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


def luma(frame: av.VideoFrame) -> np.ndarray:
    """8-bit brightness. For the usual formats this is a view of the decoder's own memory."""
    return plane(frame if frame.format.name in _LUMA_FIRST else frame.reformat(format="yuv420p"), np.uint8)


def plane(frame: av.VideoFrame, dtype: type | np.dtype) -> np.ndarray:
    """The first plane's values, less the padding of its rows."""
    first = frame.planes[0]
    rows: np.ndarray = np.frombuffer(memoryview(first), dtype).reshape(-1, first.line_size // np.dtype(dtype).itemsize)
    values = rows[: frame.height, : frame.width]
    return values >> 6 if frame.format.name == NVDEC_TEN_BIT else values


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
