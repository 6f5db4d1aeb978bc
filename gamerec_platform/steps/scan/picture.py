"""The evidence in the picture: each frame's brightness, change and camera motion."""

import math

import cv2
import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.steps import tuning
from gamerec_platform.steps.scan.frame_log import BatchedLog, FrameLog, nullable
from gamerec_platform.steps.tracks import THUMBNAIL_SIZE

# Picture and depth cover the same view, so squeezing both to one size lines them up whatever their own sizes.
WIDTH, HEIGHT = THUMBNAIL_SIZE
# Merely reading all of a large frame costs more than the rest of the evidence, so only this many rows are read.
SAMPLED_ROWS = 2 * HEIGHT
CELLS = (WIDTH // 10, HEIGHT // 10)  # averaged over such a cell, codec noise is small and a moving object is not


def shrink_picture(luma: np.ndarray) -> np.ndarray:
    """A float32 thumbnail. Rows are averaged along their whole length, so that textures do not shimmer in a pan."""
    height, width = luma.shape
    if height >= 2 * SAMPLED_ROWS:
        rows = ((np.arange(SAMPLED_ROWS) + 0.5) * (height / SAMPLED_ROWS)).astype(int)
        luma = cv2.resize(luma[rows], (math.ceil(width / 2), HEIGHT))
    return _average(luma)


def shrink_depth(codes: np.ndarray) -> np.ndarray:
    """A float32 thumbnail. Depth has no texture, so four samples a pixel are enough."""
    if len(codes) > SAMPLED_ROWS:
        codes = cv2.resize(codes, (2 * WIDTH, SAMPLED_ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
    return _average(codes)


def _average(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


# Prepare thumbnails for tracking: even contrast, and no overlays.
SIZE = (WIDTH // 2, HEIGHT // 2)  # finer detail does not survive heavy compression, and tracks no better


class DetailFilter:
    """A bright, fixed overlay would pin the tracker. It is found as what has contrast and yet does not change."""

    def __init__(self) -> None:
        self._change = np.zeros(SIZE[::-1], np.float32)
        self.scene = np.ones_like(self._change)
        self._scene_nearby = np.ones_like(self._change)
        self._seen = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def advance(self, thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The previous frame and this one as uint8 detail, with the same overlays removed."""
        image = cv2.resize(thumbnail, SIZE)
        previous, before = self._last or (image, self._detail(image))
        self._change += cv2.absdiff(image, previous)
        self._seen += 1
        if self._seen % tuning.REVIEW_EVERY == 0:
            self._find_overlays(image)
            before = self._detail(previous)
        self._last = image, self._detail(image)
        return before, self._last[1]

    def _find_overlays(self, image: np.ndarray) -> None:
        contrast = cv2.blur(np.abs(image - cv2.blur(image, (3, 3))), (3, 3)) + 1
        activity = self._change / contrast
        typical = np.partition(activity.ravel(), activity.size * 2 // 3)[activity.size * 2 // 3]
        self.scene = (activity >= tuning.OVERLAY_ACTIVITY * typical).astype(np.float32)
        self._scene_nearby = cv2.blur(self.scene, tuning.CONTRAST_AREA) + 1e-4
        self._change *= tuning.MEMORY

    def _detail(self, image: np.ndarray) -> np.ndarray:
        detail = (image - cv2.blur(image * self.scene, tuning.CONTRAST_AREA) / self._scene_nearby) * self.scene
        detail /= (
            cv2.blur(np.abs(detail), tuning.CONTRAST_AREA) + 1
        )  # one grey level, so that codec noise is not blown up
        return cv2.addWeighted(detail, 40, detail, 0, 128, dtype=cv2.CV_8U)


# How the whole scene moved from one picture to the next.
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.01)

GRID = (
    np.mgrid[1 : tuning.PATCH_COLUMNS + 1, 1 : tuning.PATCH_ROWS + 1].reshape(2, -1).T
    / (tuning.PATCH_COLUMNS + 1, tuning.PATCH_ROWS + 1)
    * SIZE
).astype(np.float32, order="C")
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
        before, after, GRID, GRID.copy(), winSize=tuning.PATCH, maxLevel=tuning.PYRAMID_LEVELS, criteria=STOP
    )
    return np.where(found, moved - GRID, np.nan)


def fit(flows: np.ndarray) -> np.ndarray:
    """Fit (frames, points, 2) displacements. Returns (frames, 4): shift x, shift y, zoom and coherence.

    Motion is in thumbnail pixels, and NaN where too few points were tracked. Coherence is the share of the grid that
    follows the fitted motion.
    """
    tracked = np.isfinite(flows[..., 0])
    flows = np.nan_to_num(flows) * TO_THUMBNAIL
    moving = tracked & (np.linalg.norm(flows, axis=2) > tuning.RESTING_PX)
    camera_moves = moving.sum(1) >= np.maximum(tuning.MOVING_SHARE * tracked.sum(1), tuning.MIN_PATCHES)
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
        weights = used / (miss + tuning.RESTING_PX)
    follows = used & (miss < 0.5 * np.linalg.norm(predicted, axis=2) + tuning.RESTING_PX)
    motion[used.sum(1) < tuning.MIN_PATCHES] = np.nan
    return np.column_stack([motion[:, :3, 0], follows.mean(1)])


class PictureLog:
    def __init__(self, fps: float) -> None:
        self._repeat_reach = max(2, round(tuning.NEARBY_S * fps))
        self._levels = FrameLog("mean", "spread", "change", "peak_change")
        self._motion = BatchedLog(fit, "shift_x", "shift_y", "zoom", "coherence")
        self.detail = DetailFilter()
        self._last: tuple[int, np.ndarray] | None = None

    def add(self, frame: int, thumbnail: np.ndarray) -> None:
        mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(thumbnail))
        pair = self.detail.advance(thumbnail)
        change = peak_change = np.nan
        if self._last is not None and self._last[0] == frame - 1:
            cells = cv2.resize(cv2.absdiff(thumbnail, self._last[1]), CELLS, interpolation=cv2.INTER_AREA)
            change, peak_change = cv2.mean(cells)[0], cells.max()
            self._motion.queue(frame, track(*pair))
        self._levels.add(frame, mean, spread, change, peak_change)
        self._last = frame, thumbnail

    def table(self, frames: int) -> pa.Table:
        """One row a frame. Change and motion are from the frame before."""
        levels, motion = self._levels.columns(frames), self._motion.columns(frames)
        skipped = np.isnan(levels["mean"])
        is_blank = levels["spread"] < tuning.BLANK_SPREAD
        speed = np.sqrt(motion["shift_x"] ** 2 + motion["shift_y"] ** 2 + motion["zoom"] ** 2)
        is_duplicate = self._dips(speed, tuning.REPEAT_SPEED_RATIO, tuning.MOVING_PX) & self._dips(
            levels["change"], tuning.REPEAT_CHANGE_RATIO, 0
        )
        flags = {
            "is_blank": is_blank,
            "is_black": is_blank & (levels["mean"] < tuning.BLACK_MEAN),
            "is_duplicate": is_duplicate,
            "is_still": is_duplicate | (levels["peak_change"] < tuning.STILL_CHANGE) & ~(speed > tuning.MOVING_PX),
        }
        kept = {"change": levels["change"], "mean": levels["mean"].round(), "spread": levels["spread"].round()}
        return pa.table(
            {"frame": np.arange(frames, dtype=np.int32)}
            | {name: pa.array(values, mask=skipped) for name, values in flags.items()}
            | {name: nullable(values) for name, values in (kept | motion).items()}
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
