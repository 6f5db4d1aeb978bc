"""The evidence in the depth: each map's change, and the camera's motion, which tells a lag even among bare walls."""

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.steps import tuning
from gamerec_platform.steps.scan.frame_log import BatchedLog, FrameLog, nullable
from gamerec_platform.steps.scan.picture import WIDTH

CODES_PER_LOG = 123.0  # 1023 / ln(4001), the usual depth curve; another one only changes the motion's scale
HALF_WIDTH_PX = WIDTH / 2  # motion is given in the picture thumbnail's pixels

_X = np.linspace(-1, 1, tuning.DEPTH_CELLS[0], dtype=np.float32)
_Y = np.linspace(-9 / 16, 9 / 16, tuning.DEPTH_CELLS[1], dtype=np.float32)[:, None]
SKY_CODE = 1015  # sky is coded from 1021 up, less a margin for the codec
NEAREST_CODE = 8  # A buffer that was cleared holds the sky or the near plane. A flat wall lies between them.


def fit(pairs: np.ndarray) -> np.ndarray:
    """Fit (frames, 2, rows, columns) cell maps, each before and after. Returns (frames, 3): shift x, shift y, zoom.

    A cell's depth changes as surfaces slide past it, and as they turn towards the camera or come nearer.
    """
    before, after = pairs[:, 0] / CODES_PER_LOG, pairs[:, 1] / CODES_PER_LOG
    down, across = np.gradient((before + after) / 2, _Y[1, 0] - _Y[0, 0], _X[1] - _X[0], axis=(1, 2))
    pan = (1 + _X * _X) * across + _X * _Y * down + _X
    model = -np.stack([pan, down + _Y, _X * across + _Y * down + 1], axis=1).reshape(len(pairs), 3, -1)
    change = (after - before).reshape(len(pairs), 1, -1)
    weights = smooth = (tuning.STEEP / (tuning.STEEP + across * across + down * down)).reshape(change.shape)
    for _ in range(3):  # reweighting lets go of cells that move on their own
        weighted = model * weights
        normal = weighted @ model.mT + tuning.DEPTH_DAMPING * np.eye(3, dtype=np.float32) * weights.sum(
            axis=2, keepdims=True
        )
        motion = np.linalg.solve(normal, weighted @ change.mT)
        miss = np.abs(change - motion.mT @ model)
        weights = smooth / (miss + miss.mean(axis=2, keepdims=True) + 1e-4)
    return motion[..., 0] * HALF_WIDTH_PX


class DepthLog:
    def __init__(self) -> None:
        self._levels = FrameLog("is_held", "is_blank", "is_z_buffer")
        self._motion = BatchedLog(fit, "shift_x", "shift_y", "zoom")
        self._last: tuple[int, np.ndarray] | None = None
        self._held: np.ndarray = np.zeros(0)  # the last new frame; against it, even the slowest motion adds up

    def add(self, frame: int, thumbnail: np.ndarray, is_z_buffer: bool) -> None:
        cells = cv2.resize(thumbnail, tuning.DEPTH_CELLS, interpolation=cv2.INTER_AREA)
        smooth = cv2.blur(cells, (3, 3))
        is_held = False
        if self._last is not None and self._last[0] == frame - 1:
            self._motion.queue(frame, (self._last[1], smooth))
            is_held = bool(np.count_nonzero(np.abs(cells - self._held) > tuning.NOISE_CODES) <= tuning.STRAY_CELLS)
        if not is_held:
            self._held = cells
        commonest = np.partition(cells.ravel(), cells.size // 2)[cells.size // 2]
        is_blank = bool(np.count_nonzero(np.abs(cells - commonest) > tuning.NOISE_CODES) <= tuning.STRAY_CELLS)
        self._levels.add(frame, is_held, is_blank and not NEAREST_CODE < commonest < SKY_CODE, is_z_buffer)
        self._last = frame, smooth

    def table(self, frames: int) -> pa.Table:
        """One row a frame. Motion is from the frame before; `is_held` says that the frame shows nothing new."""
        flags = {name: nullable(values).cast(pa.bool_()) for name, values in self._levels.columns(frames).items()}
        return pa.table(flags | {name: nullable(values) for name, values in self._motion.columns(frames).items()})
