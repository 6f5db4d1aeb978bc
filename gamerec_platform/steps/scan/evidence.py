"""All that the audit needs from the pixels: the picture's evidence, the depth's, and how well they match."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.steps import tuning
from gamerec_platform.steps.scan.picture import (
    HEIGHT,
    WIDTH,
    BatchedLog,
    FrameLog,
    PictureLog,
    nullable,
    shrink_depth,
    shrink_picture,
)
from gamerec_platform.steps.scan.stills import StillLog
from gamerec_platform.steps.scan.tracks import TrackedPicture, TrackLog
from gamerec_platform.steps.stored import block_frames

EDGE_MAP_SIZE = (HEIGHT - 1) // 2 * (WIDTH - 2)


def picture_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Edge strength from 0 to 1 against the surrounding texture, so that dark and bright footage look alike."""
    energy = _slope_energy(thumbnail)
    return (energy / (energy + cv2.blur(energy, (9, 5)) + tuning.PICTURE_NOISE**2)).ravel()


def depth_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Edge strength from 0 to 1."""
    energy = _slope_energy(thumbnail)
    return (energy / (energy + tuning.DEPTH_STEP**2)).ravel()


def _slope_energy(thumbnail: np.ndarray) -> np.ndarray:
    """Every other row is left out: it says much the same and doubles the cost."""
    across = thumbnail[1:-1:2, 2:] - thumbnail[1:-1:2, :-2]
    down = thumbnail[2::2, 1:-1] - thumbnail[:-2:2, 1:-1]
    return across * across + down * down


# How the camera moved, judged from depth alone. It tells a lag where bare walls leave no edges to match.
CODES_PER_LOG = 123.0  # 1023 / ln(4001), the usual depth curve; another one only changes the motion's scale
HALF_WIDTH_PX = WIDTH / 2  # motion is given in the picture thumbnail's pixels

_X = np.linspace(-1, 1, tuning.DEPTH_CELLS[0], dtype=np.float32)
_Y = np.linspace(-9 / 16, 9 / 16, tuning.DEPTH_CELLS[1], dtype=np.float32)[:, None]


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


# Each depth frame's change and camera motion.
SKY_CODE = 1015  # sky is coded from 1021 up, less a margin for the codec
NEAREST_CODE = 8  # A buffer that was cleared holds the sky or the near plane. A flat wall lies between them.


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


# How well depth matches the picture at every lag, for short blocks of frames.
# A score is the cosine between the change of the picture's edges and the change of the depth's edges. Comparing changes
# cancels whatever stands still in either stream, overlays included.
BATCH_FRAMES = 64  # matrix products of about this height run at full speed


class _Changes:
    """A ring of one stream's latest edge changes, as vectors of at most unit length. Row k is from frame k to k + 1."""

    def __init__(self, length: int) -> None:
        self.rows = np.zeros((length, EDGE_MAP_SIZE), np.float32)
        self.steps = np.full(length, -1)
        self._last: tuple[int, np.ndarray] | None = None

    def add(self, frame: int, edges: np.ndarray) -> None:
        if self._last is not None and self._last[0] == frame - 1:
            slot = (frame - 1) % len(self.rows)
            row = np.subtract(edges, self._last[1], out=self.rows[slot])
            row /= math.sqrt(row @ row + tuning.NOISE_NORM**2)
            self.steps[slot] = frame - 1
        self._last = frame, edges


class DepthScores:
    def __init__(self, fps: float) -> None:
        self._reach = math.ceil(tuning.SEARCH_S * fps)
        self._block = block_frames(fps)
        self._batch = self._block * math.ceil(BATCH_FRAMES / self._block)
        self._picture = _Changes(self._batch * math.ceil(1 + (self._reach + 1) / self._batch))
        self._depth = _Changes(self._batch + 2 * self._reach + 1)
        self._waiting: list[int] = []  # first frames of the batches that are not scored yet
        self._starts: list[np.ndarray] = []
        self._scores: list[np.ndarray] = []

    def add(self, frame: int, picture_edges: np.ndarray | None, depth_edges: np.ndarray | None) -> None:
        while self._waiting and frame > self._waiting[0] + self._batch + self._reach:
            self._score(self._waiting.pop(0))
        if picture_edges is not None:
            self._picture.add(frame, picture_edges)
            if (start := frame - frame % self._batch) not in self._waiting:
                self._waiting.append(start)
        if depth_edges is not None:
            self._depth.add(frame, depth_edges)

    def table(self) -> pa.Table:
        """One row a block. `scores` runs from the earliest lag to the latest, and `scale` turns it into cosines."""
        while self._waiting:
            self._score(self._waiting.pop(0))
        lags = 2 * self._reach + 1
        starts = np.concatenate([np.zeros(0, np.int32), *self._starts], dtype=np.int32)
        scores = np.concatenate([np.zeros((0, lags), np.float16), *self._scores])
        scale = np.abs(scores).max(axis=1).astype(np.float32) / 127 + 1e-9
        codes = np.rint(scores / scale[:, None]).astype(np.int8)
        return pa.table(
            {
                "start_frame": starts,
                "end_frame": starts + self._block,
                "scale": scale,
                "scores": pa.FixedSizeListArray.from_arrays(codes.ravel(), lags),
            }
        )

    def _score(self, start: int) -> None:
        steps = start + np.arange(self._batch)
        ours = slice(start % len(self._picture.rows), start % len(self._picture.rows) + self._batch)
        partners = steps[:, None] + np.arange(-self._reach, self._reach + 1)
        slots = partners % len(self._depth.rows)
        paired = (
            (self._picture.steps[ours] == steps)[:, None] & (self._depth.steps[slots] == partners) & (partners >= 0)
        )
        if not paired.any():
            return
        cosines = np.take_along_axis(self._picture.rows[ours] @ self._depth.rows.T, slots, axis=1) * paired
        self._starts.append(steps[:: self._block])
        self._scores.append(cosines.reshape(-1, self._block, cosines.shape[1]).mean(axis=1).astype(np.float16))


class PictureGlance(NamedTuple):
    thumbnail: np.ndarray
    view: TrackedPicture | None


class DepthGlance(NamedTuple):
    thumbnail: np.ndarray
    edges: np.ndarray
    grid: np.ndarray
    is_z_buffer: bool  # Its values looked like a raw z-buffer, and were read as one.


class EvidenceCollector:
    """Call `add` for each decoded frame, in rising order and with or without jumps, then `finish` once.

    It takes glances, which are small, and which any thread can make in any order.
    """

    def __init__(self, fps: float) -> None:
        self._picture = PictureLog(fps)
        self._depth = DepthLog()
        self._scores = DepthScores(fps)
        self._tracks = TrackLog(fps)
        self._stills = StillLog(fps)
        self._has_depth = False

    def picture_glance(self, frame: int, luma: np.ndarray) -> PictureGlance:
        """Of 8 bits, at any size."""
        return PictureGlance(shrink_picture(luma), self._tracks.view(frame, luma))

    def depth_glance(self, frame: int, codes: np.ndarray, is_z_buffer: bool = False) -> DepthGlance:
        """Of 10-bit log codes, at any size."""
        thumbnail = shrink_depth(codes)
        return DepthGlance(thumbnail, depth_edges(thumbnail), self._tracks.grid(frame, codes), is_z_buffer)

    def add(self, frame: int, picture: PictureGlance | None, depth: DepthGlance | None) -> None:
        if picture:
            if picture.view:
                self._tracks.add(frame, picture.view, depth.grid if depth else np.zeros(0), self._picture.detail.scene)
            self._picture.add(frame, picture.thumbnail)
        if depth:
            self._depth.add(frame, depth.thumbnail, depth.is_z_buffer)
            self._has_depth = True
        if picture and depth:
            self._stills.add(frame, picture.thumbnail, depth.thumbnail)
        if self._has_depth:
            self._scores.add(
                frame, picture_edges(picture.thumbnail) if picture else None, depth.edges if depth else None
            )

    def finish(self, frames: int) -> dict[str, pa.Table]:
        """`picture` has a row for each of `frames`. With depth, so has `depth`, and `depth_scores` has one a block."""
        tables = {"picture": self._picture.table(frames), "tracks": self._tracks.table()}
        if self._has_depth:
            tables |= {"depth": self._depth.table(frames), "depth_scores": self._scores.table()}
            tables["stills"] = self._stills.table()
        return tables
