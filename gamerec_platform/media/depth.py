"""Depth codes, the distances that they stand for, and their picture in grey."""

import av
import numpy as np

from gamerec_platform.errors import ContentError
from gamerec_platform.media.pixels import plane
from gamerec_platform.session import DepthEncoding

CODES = 1024
NEAR_M, FAR_M = 0.1, 100.0  # the ends of the grey scale
_TEN_BIT = ("yuv420p10le", "yuv422p10le", "yuv444p10le", "gray10le")


def depth_codes(frame: av.VideoFrame, name: str) -> np.ndarray:
    """Straight from the luma plane: any conversion would clip the codes of a stream that is not tagged full range."""
    if frame.format.name not in _TEN_BIT:
        raise ContentError(name, f"holds {frame.format.name} frames, and depth must be 10-bit")
    return plane(frame, np.uint16)


def resize_codes(codes: np.ndarray, width: int, height: int) -> np.ndarray:
    """By nearest pixel, because the mean of two depths is a surface that does not exist."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip((height, width), codes.shape, strict=True)
    )
    return codes[rows][:, columns]


def metres_by_code(encoding: DepthEncoding) -> np.ndarray:
    """NaN for the codes that have no depth."""
    codes = np.arange(CODES)
    metres = np.expm1(np.log1p(encoding.k) * codes / encoding.top_code) / encoding.k * encoding.far_m
    return np.where(codes <= encoding.max_valid_code, metres, np.nan)


def median_depth(codes: np.ndarray, encoding: DepthEncoding) -> float | None:
    valid = codes[codes <= encoding.max_valid_code]
    return float(np.median(metres_by_code(encoding)[valid])) if valid.size else None


def draw_depth(codes: np.ndarray, encoding: DepthEncoding) -> np.ndarray:
    """Grey on a fixed log scale, near black and far white. Sky is the far end."""
    metres = np.clip(np.nan_to_num(metres_by_code(encoding), nan=FAR_M), NEAR_M, FAR_M)
    return np.round(255 * np.log(metres / NEAR_M) / np.log(FAR_M / NEAR_M)).astype(np.uint8)[codes]
