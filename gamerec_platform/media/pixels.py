"""The pixels of a decoded frame."""

import io

import av
import numpy as np
from av.video.reformatter import Interpolation
from PIL import Image

from gamerec_platform.media.display import tone_mapped

_LUMA_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")
# FFmpeg's quick way to RGB comes out two levels too dark.
_TRUE_COLOURS = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def luma(frame: av.VideoFrame) -> np.ndarray:
    """8-bit brightness. For the usual formats this is a view of the decoder's own memory."""
    return plane(frame if frame.format.name in _LUMA_FIRST else frame.reformat(format="yuv420p"), np.uint8)


def plane(frame: av.VideoFrame, dtype: type) -> np.ndarray:
    """The first plane as it is stored, less the padding of its rows."""
    first = frame.planes[0]
    rows: np.ndarray = np.frombuffer(memoryview(first), dtype).reshape(-1, first.line_size // np.dtype(dtype).itemsize)
    return rows[: frame.height, : frame.width]


def rgb(frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
    return tone_mapped(frame, width, height).reformat(width, height, "rgb24", interpolation=_TRUE_COLOURS).to_ndarray()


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
