"""A frame and its depth, small enough to keep and larger than any model's input."""

import av
import numpy as np

from gamerec_platform.media.depth import resize_codes
from gamerec_platform.media.pixels import encode_image, fitted, rgb

SHORT_SIDE = 360
JPEG_QUALITY = 92
BLANK_SPREAD = 1.5  # in levels of each colour; a dark scene still has several


def picture_sample(frame: av.VideoFrame) -> tuple[bytes, bool]:
    """A JPEG, and whether the picture is blank."""
    pixels = rgb(frame, *fitted(frame.width, frame.height, SHORT_SIDE))
    is_blank = bool(pixels[::2, ::2].reshape(-1, 3).std(axis=0).max() < BLANK_SPREAD)
    return encode_image(pixels, "JPEG", quality=JPEG_QUALITY), is_blank


def depth_sample(codes: np.ndarray) -> bytes:
    """A 16-bit PNG of the codes themselves."""
    height, width = codes.shape
    return encode_image(resize_codes(codes, *fitted(width, height, SHORT_SIDE)), "PNG", compress_level=1)
