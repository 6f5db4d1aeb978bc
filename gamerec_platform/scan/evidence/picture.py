"""Each picture's brightness, change and camera motion."""

import cv2
import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.scan.evidence import camera_flow
from gamerec_platform.scan.evidence.detail import DetailFilter
from gamerec_platform.scan.evidence.frame_log import BatchedLog, FrameLog, nullable
from gamerec_platform.scan.evidence.thumbnails import HEIGHT, WIDTH

CELLS = (WIDTH // 10, HEIGHT // 10)  # averaged over such a cell, codec noise is small and a moving object is not

# All in grey levels.
BLANK_SPREAD = 1.0
BLACK_MEAN = 20.0  # limited-range video puts black at 16
STILL_CHANGE = 2.0

LONGEST_REPEAT_S = 0.2  # a picture that stays longer is a pause, not a missed frame
REPEAT_CHANGE_RATIO = 0.35
REPEAT_SPEED_RATIO = 0.1
MOVING_PX = 0.25  # a frame; below this an encoder may itself repeat a picture


class PictureLog:
    def __init__(self, fps: float) -> None:
        self._repeat_reach = max(2, round(LONGEST_REPEAT_S * fps))
        self._levels = FrameLog("mean", "spread", "change", "peak_change")
        self._motion = BatchedLog(camera_flow.fit, "shift_x", "shift_y", "zoom", "coherence")
        self._detail = DetailFilter()
        self._last: tuple[int, np.ndarray] | None = None

    def add(self, frame: int, thumbnail: np.ndarray) -> None:
        mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(thumbnail))
        pair = self._detail.advance(thumbnail)
        change = peak_change = np.nan
        if self._last is not None and self._last[0] == frame - 1:
            cells = cv2.resize(cv2.absdiff(thumbnail, self._last[1]), CELLS, interpolation=cv2.INTER_AREA)
            change, peak_change = cv2.mean(cells)[0], cells.max()
            self._motion.queue(frame, camera_flow.track(*pair))
        self._levels.add(frame, mean, spread, change, peak_change)
        self._last = frame, thumbnail

    def table(self, frames: int) -> pa.Table:
        """One row a frame. Change and motion are from the frame before."""
        levels, motion = self._levels.columns(frames), self._motion.columns(frames)
        skipped = np.isnan(levels["mean"])
        is_blank = levels["spread"] < BLANK_SPREAD
        speed = np.sqrt(motion["shift_x"] ** 2 + motion["shift_y"] ** 2 + motion["zoom"] ** 2)
        is_duplicate = self._dips(speed, REPEAT_SPEED_RATIO, MOVING_PX) & self._dips(
            levels["change"], REPEAT_CHANGE_RATIO, 0
        )
        flags = {
            "is_blank": is_blank,
            "is_black": is_blank & (levels["mean"] < BLACK_MEAN),
            "is_duplicate": is_duplicate,
            "is_still": is_duplicate | (levels["peak_change"] < STILL_CHANGE) & ~(speed > MOVING_PX),
        }
        return pa.table(
            {"frame": np.arange(frames, dtype=np.int32)}
            | {name: pa.array(values, mask=skipped) for name, values in flags.items()}
            | {name: nullable(values) for name, values in ({"change": levels["change"]} | motion).items()}
        )

    def _dips(self, values: np.ndarray, ratio: float, floor: float) -> np.ndarray:
        """Where `values` drops abruptly to a small part of what it is just before and soon after."""
        reach = self._repeat_reach
        padded = np.pad(np.nan_to_num(values), reach)
        ahead = sliding_window_view(padded, reach).max(axis=1)  # over [k, k + reach)
        around = np.minimum(ahead[: len(values)], ahead[reach + 1 :][: len(values)])
        low = (values < ratio * around) & (around > floor)
        index = np.arange(len(values))
        before = values[np.maximum.accumulate(np.where(low, 0, index))]
        after = values[np.minimum.accumulate(np.where(low, len(values) - 1, index)[::-1])[::-1]]
        edge = np.minimum(before, after)
        return low & (values < ratio * edge) & (edge > floor)
