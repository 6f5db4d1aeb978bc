"""Each depth frame's change and camera motion."""

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.scan.evidence import depth_flow
from gamerec_platform.scan.evidence.frame_log import BatchedLog, FrameLog, nullable

SKY_CODE = 1015  # sky is coded from 1021 up, less a margin for the codec
NOISE_CODES = 4.0  # the most that re-encoding an unchanged frame moves a cell's mean
STRAY_CELLS = 3  # that may exceed it all the same


class DepthLog:
    def __init__(self) -> None:
        self._levels = FrameLog("is_held", "is_sky")
        self._motion = BatchedLog(depth_flow.fit, "shift_x", "shift_y", "zoom")
        self._last: tuple[int, np.ndarray] | None = None
        self._held: np.ndarray = np.zeros(0)  # the last new frame; against it, even the slowest motion adds up

    def add(self, frame: int, thumbnail: np.ndarray) -> None:
        cells = cv2.resize(thumbnail, depth_flow.CELLS, interpolation=cv2.INTER_AREA)
        smooth = cv2.blur(cells, (3, 3))
        is_held = False
        if self._last is not None and self._last[0] == frame - 1:
            self._motion.queue(frame, (self._last[1], smooth))
            is_held = bool(np.count_nonzero(np.abs(cells - self._held) > NOISE_CODES) <= STRAY_CELLS)
        if not is_held:
            self._held = cells
        self._levels.add(frame, is_held, bool(np.count_nonzero(cells < SKY_CODE) <= STRAY_CELLS))
        self._last = frame, smooth

    def table(self, frames: int) -> pa.Table:
        """One row a frame. Motion is from the frame before; `is_held` says that the frame shows nothing new."""
        flags = {name: nullable(values).cast(pa.bool_()) for name, values in self._levels.columns(frames).items()}
        return pa.table(flags | {name: nullable(values) for name, values in self._motion.columns(frames).items()})
