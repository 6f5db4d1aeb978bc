"""How the whole scene moved from one picture to the next."""

import cv2
import numpy as np

from gamerec_platform.scan.evidence.thumbnails import HEIGHT, WIDTH

COLUMNS, ROWS = 8, 5
PATCH = (16, 16)
PYRAMID_LEVELS = 2
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
MIN_POINTS = 6  # twice the model's parameters
RESTING_PX = 0.03  # a patch that moves less than this stands still, as an overlay does
MIN_MOVING_SHARE = 0.35  # fewer moving patches than this are objects or overlays, not the camera

_x, _y = (
    axis.ravel() for axis in np.meshgrid((np.arange(COLUMNS) + 1) / (COLUMNS + 1), (np.arange(ROWS) + 1) / (ROWS + 1))
)
GRID = np.column_stack([_x * WIDTH, _y * HEIGHT]).astype(np.float32)


def _model() -> np.ndarray:
    """The flow at each point, (points × 2, 3), for a unit of pan, tilt and zoom of a camera with a 90° view."""
    x, y = ((GRID - (WIDTH / 2, HEIGHT / 2)) / (WIDTH / 2)).T
    return np.array([[1 + x * x, 0 * x, x], [x * y, 1 + 0 * y, y]]).transpose(2, 0, 1).reshape(-1, 3)


MODEL = _model()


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
    flows = np.nan_to_num(flows)
    moving = tracked & (np.linalg.norm(flows, axis=2) > RESTING_PX)
    camera_moves = moving.sum(1) >= np.maximum(MIN_MOVING_SHARE * tracked.sum(1), MIN_POINTS)
    used = np.where(camera_moves[:, None], moving, tracked)
    weights = used.astype(float)
    for _ in range(8):  # iterated reweighting approaches the least absolute error, which ignores stray points
        weighted = np.repeat(weights, 2, axis=1)[:, None, :] * MODEL.T
        motion = np.linalg.solve(weighted @ MODEL + 1e-6 * np.eye(3), weighted @ flows.reshape(len(flows), -1, 1))
        predicted = (MODEL @ motion).reshape(flows.shape)
        miss = np.linalg.norm(flows - predicted, axis=2)
        weights = used / (miss + RESTING_PX)
    follows = used & (miss < 0.5 * np.linalg.norm(predicted, axis=2) + RESTING_PX)
    motion[used.sum(1) < MIN_POINTS] = np.nan
    return np.column_stack([motion[..., 0], follows.mean(1)])
