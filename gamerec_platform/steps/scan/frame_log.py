"""A compact record of a few numbers a frame."""

from array import array
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

BATCH = 64  # enough to share NumPy's cost per call, few enough to stay in the cache


class FrameLog:
    def __init__(self, *names: str) -> None:
        self._names = names
        self._frames = array("i")
        self._values = array("f")

    def add(self, frame: int, *values: float) -> None:
        self._frames.append(frame)
        self._values.extend(values)

    def columns(self, frames: int) -> dict[str, np.ndarray]:
        """Each measure for `frames` frames, NaN where none was added."""
        index = np.array(self._frames, int)
        table = np.full((len(self._names), frames), np.nan, np.float32)
        table[:, index[index < frames]] = np.reshape(self._values, (-1, len(self._names)))[index < frames].T
        return dict(zip(self._names, table, strict=True))


class BatchedLog(FrameLog):
    """A log of what `compute` makes of each frame's input. It takes a stack of inputs and returns a row for each."""

    def __init__(self, compute: Callable[[np.ndarray], np.ndarray], *names: str) -> None:
        super().__init__(*names)
        self._compute = compute
        self._queued: dict[int, ArrayLike] = {}

    def queue(self, frame: int, inputs: ArrayLike) -> None:
        self._queued[frame] = inputs
        if len(self._queued) == BATCH:
            self._flush()

    def columns(self, frames: int) -> dict[str, np.ndarray]:
        self._flush()
        return super().columns(frames)

    def _flush(self) -> None:
        if self._queued:
            self._frames.extend(self._queued)
            self._values.frombytes(self._compute(np.array([*self._queued.values()])).astype(np.float32).tobytes())
            self._queued.clear()


def nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
