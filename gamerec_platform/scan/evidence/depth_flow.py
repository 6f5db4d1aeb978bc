"""How the camera moved, judged from depth alone. It tells a lag where bare walls leave no edges to match."""

import numpy as np

CELLS = (32, 18)
CODES_PER_LOG = 123.0  # 1023 / ln(4001), the usual depth curve; another one only changes the motion's scale
HALF_WIDTH_PX = 80  # motion is given in the picture thumbnail's pixels
STEEP = 20.0  # a squared slope of log depth from which a cell is more an object's edge than a surface
DAMPING = 0.01  # keeps a motion that the view cannot show at zero

_X = np.linspace(-1, 1, CELLS[0], dtype=np.float32)
_Y = np.linspace(-9 / 16, 9 / 16, CELLS[1], dtype=np.float32)[:, None]


def fit(pairs: np.ndarray) -> np.ndarray:
    """Fit (frames, 2, rows, columns) cell maps, each before and after. Returns (frames, 3): shift x, shift y, zoom.

    A cell's depth changes as surfaces slide past it, and as they turn towards the camera or come nearer.
    """
    before, after = pairs[:, 0] / CODES_PER_LOG, pairs[:, 1] / CODES_PER_LOG
    down, across = np.gradient((before + after) / 2, _Y[1, 0] - _Y[0, 0], _X[1] - _X[0], axis=(1, 2))
    pan = (1 + _X * _X) * across + _X * _Y * down + _X
    model = -np.stack([pan, down + _Y, _X * across + _Y * down + 1], axis=1).reshape(len(pairs), 3, -1)
    change = (after - before).reshape(len(pairs), 1, -1)
    weights = smooth = (STEEP / (STEEP + across * across + down * down)).reshape(change.shape)
    for _ in range(3):  # reweighting lets go of cells that move on their own
        weighted = model * weights
        normal = weighted @ model.mT + DAMPING * np.eye(3, dtype=np.float32) * weights.sum(axis=2, keepdims=True)
        motion = np.linalg.solve(normal, weighted @ change.mT)
        miss = np.abs(change - motion.mT @ model)
        weights = smooth / (miss + miss.mean(axis=2, keepdims=True) + 1e-4)
    return motion[..., 0] * HALF_WIDTH_PX
