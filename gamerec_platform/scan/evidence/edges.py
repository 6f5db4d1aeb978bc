"""Edge maps: the one thing that a picture and its depth have in common."""

import cv2
import numpy as np

from gamerec_platform.scan.evidence.thumbnails import HEIGHT, WIDTH

EDGE_MAP_SIZE = (HEIGHT - 1) // 2 * (WIDTH - 2)
PICTURE_NOISE = 3.0  # grey levels
DEPTH_STEP = 30.0  # codes: a quarter of the distance, more than a slanted floor or coarse depth's banding gives


def picture_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Edge strength from 0 to 1 against the surrounding texture, so that dark and bright footage look alike."""
    energy = _slope_energy(thumbnail)
    return (energy / (energy + cv2.blur(energy, (9, 5)) + PICTURE_NOISE**2)).ravel()


def depth_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Edge strength from 0 to 1."""
    energy = _slope_energy(thumbnail)
    return (energy / (energy + DEPTH_STEP**2)).ravel()


def _slope_energy(thumbnail: np.ndarray) -> np.ndarray:
    """Every other row is left out: it says much the same and doubles the cost."""
    across = thumbnail[1:-1:2, 2:] - thumbnail[1:-1:2, :-2]
    down = thumbnail[2::2, 1:-1] - thumbnail[:-2:2, 1:-1]
    return across * across + down * down
