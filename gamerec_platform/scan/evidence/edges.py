"""Edge maps: the one thing that a picture and its depth have in common."""

import cv2
import numpy as np


def picture_edges(thumbnail: np.ndarray) -> np.ndarray:
    slope = _slope(thumbnail)
    return slope / (slope + cv2.blur(slope, (9, 9)) + 2.0)


def depth_edges(thumbnail: np.ndarray) -> np.ndarray:
    slope = _slope(thumbnail)
    return slope / (slope + cv2.blur(slope, (9, 9)) + 8.0)


def _slope(image: np.ndarray) -> np.ndarray:
    return cv2.magnitude(cv2.Sobel(image, -1, 1, 0, ksize=1), cv2.Sobel(image, -1, 0, 1, ksize=1))
