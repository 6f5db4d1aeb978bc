"""Shrink frames to the one size that all evidence is measured at."""

import cv2
import numpy as np

# Picture and depth cover the same view, so squeezing both to one size lines them up whatever their own sizes.
WIDTH, HEIGHT = 160, 90


def shrink(plane: np.ndarray) -> np.ndarray:
    """A float32 thumbnail of a luma or depth plane.

    Averaging every pixel of a large frame costs more than all the other evidence, so it is first sampled down to
    16 points for each thumbnail pixel. That is enough to keep fine textures from shimmering.
    """
    if plane.shape[1] > 4 * WIDTH:
        plane = cv2.resize(plane, (4 * WIDTH, 4 * HEIGHT), interpolation=cv2.INTER_NEAREST_EXACT)
        plane = cv2.resize(plane, (2 * WIDTH, 2 * HEIGHT), interpolation=cv2.INTER_AREA)
    return cv2.resize(plane.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def even_contrast(picture: np.ndarray) -> np.ndarray:
    """Local detail as uint8 around 128, equally strong in a dark corner and on a bright overlay."""
    detail = picture - cv2.blur(picture, (9, 9))
    strength = cv2.blur(np.abs(detail), (9, 9)) + 1.0  # one grey level, so that codec noise is not blown up
    return cv2.addWeighted(detail / strength, 40, detail, 0, 128, dtype=cv2.CV_8U)
