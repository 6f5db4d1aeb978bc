"""How well one stream matches another at every lag, for short blocks of frames.

A score is the cosine between the change of the one's edges and the change of the other's edges. Comparing changes
cancels whatever stands still in either stream, overlays included.
"""

import math

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.steps import tuning
from gamerec_platform.steps.scan.picture import HEIGHT, WIDTH
from gamerec_platform.steps.stored import block_frames

BATCH_FRAMES = 64  # matrix products of about this height run at full speed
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


class EdgeScores:
    """The blocks are those of the reference, and the lags are the partner's against it."""

    def __init__(self, fps: float) -> None:
        self._reach = math.ceil(tuning.SEARCH_S * fps)
        self._block = block_frames(fps)
        self._batch = self._block * math.ceil(BATCH_FRAMES / self._block)
        self._reference = _Changes(self._batch * math.ceil(1 + (self._reach + 1) / self._batch))
        self._partner = _Changes(self._batch + 2 * self._reach + 1)
        self._waiting: list[int] = []  # first frames of the batches that are not scored yet
        self._starts: list[np.ndarray] = []
        self._scores: list[np.ndarray] = []

    def add(self, frame: int, reference_edges: np.ndarray | None, partner_edges: np.ndarray | None) -> None:
        while self._waiting and frame > self._waiting[0] + self._batch + self._reach:
            self._score(self._waiting.pop(0))
        if reference_edges is not None:
            self._reference.add(frame, reference_edges)
            if (start := frame - frame % self._batch) not in self._waiting:
                self._waiting.append(start)
        if partner_edges is not None:
            self._partner.add(frame, partner_edges)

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
        ours = slice(start % len(self._reference.rows), start % len(self._reference.rows) + self._batch)
        partners = steps[:, None] + np.arange(-self._reach, self._reach + 1)
        slots = partners % len(self._partner.rows)
        paired = (
            (self._reference.steps[ours] == steps)[:, None] & (self._partner.steps[slots] == partners) & (partners >= 0)
        )
        is_scored = paired.reshape(-1, self._block * paired.shape[1]).any(axis=1)
        if not is_scored.any():
            return
        cosines = np.take_along_axis(self._reference.rows[ours] @ self._partner.rows.T, slots, axis=1) * paired
        self._starts.append(steps[:: self._block][is_scored])
        means = cosines.reshape(-1, self._block, cosines.shape[1]).mean(axis=1)
        self._scores.append(means[is_scored].astype(np.float16))
