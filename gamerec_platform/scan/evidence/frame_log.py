"""A compact record of a few numbers a frame."""

from array import array

import numpy as np
import pyarrow as pa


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


def nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
