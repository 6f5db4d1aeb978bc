"""Shrink frames to the one size that all evidence is measured at."""

import math

import cv2
import numpy as np

# Picture and depth cover the same view, so squeezing both to one size lines them up whatever their own sizes.
WIDTH, HEIGHT = 160, 90
# Merely reading all of a large frame costs more than the rest of the evidence, so only this many rows are read.
SAMPLED_ROWS = 2 * HEIGHT


def shrink_picture(luma: np.ndarray) -> np.ndarray:
    """A float32 thumbnail. Rows are averaged along their whole length, so that textures do not shimmer in a pan."""
    height, width = luma.shape
    if height >= 2 * SAMPLED_ROWS:
        rows = ((np.arange(SAMPLED_ROWS) + 0.5) * (height / SAMPLED_ROWS)).astype(int)
        luma = cv2.resize(luma[rows], (math.ceil(width / 2), HEIGHT))
    return _average(luma)


def shrink_depth(codes: np.ndarray) -> np.ndarray:
    """A float32 thumbnail. Depth has no texture, so four samples a pixel are enough."""
    if len(codes) > SAMPLED_ROWS:
        codes = cv2.resize(codes, (2 * WIDTH, SAMPLED_ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
    return _average(codes)


def _average(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
