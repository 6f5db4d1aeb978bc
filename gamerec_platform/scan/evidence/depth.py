"""How much each depth frame differs from the one before."""

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.scan.evidence.frame_log import FrameLog, nullable

SKY_CODE = 1018  # sky is coded from 1021 up, less a margin for the codec
NOISE_CODES = 2.0  # what re-encoding an unchanged frame adds


class DepthLog:
    def __init__(self) -> None:
        self._log = FrameLog("changed_share", "sky_share")
        self._last: tuple[int, np.ndarray] | None = None

    def add(self, frame: int, thumbnail: np.ndarray) -> None:
        changed = np.nan
        if self._last is not None and self._last[0] == frame - 1:
            changed = np.count_nonzero(cv2.absdiff(thumbnail, self._last[1]) > NOISE_CODES) / thumbnail.size
        self._log.add(frame, changed, np.count_nonzero(thumbnail > SKY_CODE) / thumbnail.size)
        self._last = frame, thumbnail

    def table(self, frames: int) -> pa.Table:
        return pa.table({name: nullable(values) for name, values in self._log.columns(frames).items()})
