"""Follow a few points through each block of frames, and keep a coarse depth map of the block's first frame."""

from typing import NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.steps import tuning
from gamerec_platform.steps.stored import block_frames
from gamerec_platform.steps.tracks import DEPTH_GRID, TRACK_CELL, TRACK_POINTS, TRACK_SIZE, Tracks, track_offsets

STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
BATCH_ROWS = 64
WINDOW, SURROUND = (tuning.TRACK_WINDOW_PX,) * 2, (TRACK_CELL + 1,) * 2


def shrunk(luma: np.ndarray) -> np.ndarray:
    skip = max(1, len(luma) // (2 * TRACK_SIZE[1]))  # merely reading a large frame costs as much as tracking in it
    return cv2.resize(luma[skip // 2 :: skip], TRACK_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)


def even_contrast(image: np.ndarray) -> np.ndarray:
    """Detail alone, so that a torch's beam or a fade moves no point."""
    detail = image - cv2.blur(image, SURROUND)
    detail /= cv2.blur(np.abs(detail), SURROUND) + tuning.PICTURE_NOISE
    return cv2.addWeighted(detail, 48, detail, 0, 128, dtype=cv2.CV_8U)


def corners(image: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """The strongest, one to a cell and none on an overlay. NaN in place of those that may be the codec's own."""
    edge = tuning.TRACK_WINDOW_PX // 2
    x, y = (cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.blur(product, (edge + 1, edge + 1)) for product in (x * x, x * y, y * y))
    mean, apart = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    # A point on a mere edge, such as a road's, slides along it.
    strength = (mean - apart) * (mean - apart > tuning.CORNERNESS * (mean + apart))
    strength = strength * cv2.resize(cv2.erode(scene, np.ones((3, 3))), TRACK_SIZE)
    strength[:edge] = strength[-edge:] = strength[:, :edge] = strength[:, -edge:] = 0
    cells = (
        strength.reshape(-1, TRACK_CELL, TRACK_SIZE[0] // TRACK_CELL, TRACK_CELL)
        .swapaxes(1, 2)
        .reshape(-1, TRACK_CELL * TRACK_CELL)
    )
    best = np.argsort(-cells.max(axis=1), kind="stable")[:TRACK_POINTS]
    (row, column), (y, x) = (
        np.divmod(best, TRACK_SIZE[0] // TRACK_CELL),
        np.divmod(cells[best].argmax(axis=1), TRACK_CELL),
    )
    points = np.column_stack([column * TRACK_CELL + x, row * TRACK_CELL + y]).astype(np.float32)
    points[cells[best].max(axis=1) < tuning.CORNER_STRENGTH] = np.nan
    return points


def follow(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray:
    """NaN for a point that is lost, has left the picture or no longer looks the same."""
    alive, found = np.flatnonzero(np.isfinite(points[:, 0])), np.full_like(points, np.nan)
    if len(alive):
        start = points[alive]
        moved, is_found, change = cv2.calcOpticalFlowPyrLK(
            before, after, start, start.copy(), winSize=WINDOW, maxLevel=3, criteria=STOP
        )
        x, y = start.astype(int).T
        is_alike = change[:, 0] < tuning.LOST_CHANGE * cv2.blur(cv2.convertScaleAbs(before, beta=-128), WINDOW)[y, x]
        is_kept = (is_found[:, 0] == 1) & is_alike & ((moved > 1) & (moved < np.subtract(TRACK_SIZE, 2))).all(axis=1)
        found[alive[is_kept]] = moved[is_kept]
    return found


class TrackedPicture(NamedTuple):
    even: np.ndarray
    plain: np.ndarray  # only where a block starts


class TrackLog:
    def __init__(self, fps: float) -> None:
        self._block, self._offsets = block_frames(fps), track_offsets(fps).tolist()
        self._rows: list[dict[str, object]] = []
        self._batches: list[pa.RecordBatch] = []  # All rows at once would be held twice while they are converted.
        self._start, self._points = 0, list[np.ndarray]()
        self._image, self._grid = np.zeros(0), np.zeros(0)

    def view(self, frame: int, luma: np.ndarray) -> TrackedPicture | None:
        """All that `add` needs of this frame's picture."""
        if frame % self._block not in self._offsets:
            return None
        plain = shrunk(luma)
        return TrackedPicture(even_contrast(plain), np.zeros(0) if frame % self._block else plain)

    def grid(self, frame: int, codes: np.ndarray) -> np.ndarray:
        """And of its depth."""
        return (
            np.zeros(0) if frame % self._block else cv2.resize(codes, DEPTH_GRID, interpolation=cv2.INTER_NEAREST_EXACT)
        )

    def add(self, frame: int, view: TrackedPicture, grid: np.ndarray, scene: np.ndarray) -> None:
        """A block's last step is the next block's first frame. `scene` is 0 on overlays, at any size."""
        is_due = bool(self._points) and frame == self._start + self._offsets[len(self._points)]
        if not is_due and frame % self._block:
            return
        if is_due:
            self._points.append(follow(self._image, view.even, self._points[-1]))
        if frame % self._block == 0:
            self._close()
            self._start, self._points, self._grid = frame, [corners(view.plain, scene)], grid
        self._image = view.even

    def table(self) -> pa.Table:
        self._close()
        return pa.Table.from_batches([*self._batches, pa.RecordBatch.from_pylist(self._rows, Tracks.SCHEMA)])

    def _close(self) -> None:
        if self._points:
            self._rows.append(Tracks.row(self._start, np.array(self._points), self._grid))
        self._points = []
        if len(self._rows) == BATCH_ROWS:
            self._batches.append(pa.RecordBatch.from_pylist(self._rows, Tracks.SCHEMA))
            self._rows = []
