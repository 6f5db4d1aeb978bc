"""A frame and its depth, small enough to keep and larger than any model's input."""

import av
import numpy as np
from PIL import Image

from gamerec_platform.media.depth import resize_codes
from gamerec_platform.media.images import encode_image, fitted, rgb, tone_mapped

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
