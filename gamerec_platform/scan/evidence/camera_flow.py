"""How the whole scene moved from one picture to the next."""

import cv2
import numpy as np

from gamerec_platform.scan.evidence.detail import SIZE
from gamerec_platform.scan.evidence.thumbnails import WIDTH

COLUMNS, ROWS = 8, 5
PATCH = (16, 16)  # a fifth of the width: it finds texture even on a dim wall
PYRAMID_LEVELS = 1  # above the image itself, which follows a turn of about 15° a frame
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.01)
MIN_POINTS = 6
RESTING_PX = 0.03  # a patch that moves less than this stands still, as an overlay does
MIN_MOVING_SHARE = 0.35  # fewer moving patches than this are objects or overlays, not the camera

GRID = (np.mgrid[1 : COLUMNS + 1, 1 : ROWS + 1].reshape(2, -1).T / (COLUMNS + 1, ROWS + 1) * SIZE).astype(
    np.float32, order="C"
)
TO_THUMBNAIL = WIDTH / SIZE[0]


def _model() -> np.ndarray:
    """The flow at each point, (points × 2, 5), for a unit of pan, tilt and zoom of a camera with a 90° view.

    The last two terms let zoom vary from left to right. Without them, walking past a near wall looks like a turn.
    """
    x, y = ((2 * GRID - SIZE) / SIZE[0]).T
    zooms = [(x * by, y * by) for by in (1, x, x * x - 0.25)]
    return np.array([(1 + x * x, x * y), (0 * x, 1 + 0 * y), *zooms]).transpose(2, 1, 0).reshape(-1, 5)


MODEL = _model()
DAMPING = np.diag([1e-6, 1e-6, 1e-6, 1e-3, 1e-3])  # keeps the fit solvable when few points are left


def track(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The displacement of each grid point, (points, 2); NaN where it has no texture or was lost."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, GRID, GRID.copy(), winSize=PATCH, maxLevel=PYRAMID_LEVELS, criteria=STOP
    )
    return np.where(found, moved - GRID, np.nan)


def fit(flows: np.ndarray) -> np.ndarray:
    """Fit (frames, points, 2) displacements. Returns (frames, 4): shift x, shift y, zoom and coherence.

    Motion is in thumbnail pixels, and NaN where too few points were tracked. Coherence is the share of the grid that
    follows the fitted motion.
    """
    tracked = np.isfinite(flows[..., 0])
    flows = np.nan_to_num(flows) * TO_THUMBNAIL
    moving = tracked & (np.linalg.norm(flows, axis=2) > RESTING_PX)
    camera_moves = moving.sum(1) >= np.maximum(MIN_MOVING_SHARE * tracked.sum(1), MIN_POINTS)
    used = np.where(camera_moves[:, None], moving, tracked)
    weights = used.astype(float)
    for _ in range(8):  # iterated reweighting approaches the least absolute error, which ignores stray points
        weighted = np.repeat(weights, 2, axis=1)[:, None, :] * MODEL.T
        motion = np.linalg.solve(
            weighted @ MODEL + DAMPING * (weights.sum(1)[:, None, None] + 1),
            weighted @ flows.reshape(len(flows), -1, 1),
        )
        predicted = (MODEL @ motion).reshape(flows.shape)
        miss = np.linalg.norm(flows - predicted, axis=2)
        weights = used / (miss + RESTING_PX)
    follows = used & (miss < 0.5 * np.linalg.norm(predicted, axis=2) + RESTING_PX)
    motion[used.sum(1) < MIN_POINTS] = np.nan
    return np.column_stack([motion[:, :3, 0], follows.mean(1)])
