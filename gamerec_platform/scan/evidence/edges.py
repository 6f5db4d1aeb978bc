"""Edge maps: the one thing that a picture and its depth have in common."""

import numpy as np

from gamerec_platform.scan.evidence.thumbnails import HEIGHT, WIDTH

EDGE_MAP_SIZE = (HEIGHT - 1) // 2 * (WIDTH - 2)
# The rise over two pixels that counts as half an edge.
PICTURE_STEP = 60.0  # of evened contrast
DEPTH_STEP = 30.0  # codes: a quarter of the distance, more than a slanted floor or coarse depth's banding gives


def edge_map(thumbnail: np.ndarray, half_step: float) -> np.ndarray:
    """Edge strength from 0 to 1, flat. Every other row is left out: it says much the same and doubles the cost."""
    across = np.subtract(thumbnail[1:-1:2, 2:], thumbnail[1:-1:2, :-2], dtype=np.float32)
    down = np.subtract(thumbnail[2::2, 1:-1], thumbnail[:-2:2, 1:-1], dtype=np.float32)
    energy = (across * across + down * down).ravel()
    return energy / (energy + half_step**2)
