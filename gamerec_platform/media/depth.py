"""Depth codes, the distances that they stand for, and their picture in grey."""

from functools import lru_cache

import av
import numpy as np

from gamerec_platform.media.images import NVDEC_TEN_BIT, plane
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.recording import DepthEncoding, RecordingInfo
from gamerec_platform.model.repair import from_z_buffer

Z_BUFFER_FROM = 0.9  # A scene that is ten times as far as the near plane has such a value.
GLANCE_EVERY = 16
CODES = 1024
NEAR_M, FAR_M = 0.1, 100.0  # the ends of the grey scale
_TEN_BIT = ("yuv420p10le", "yuv422p10le", "yuv444p10le", "gray10le", NVDEC_TEN_BIT)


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
