"""The blocks that evidence is pooled in, and small tools for runs of frames."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SEARCH_S = 2.0
BLOCK_S, MIN_BLOCK_FRAMES = 1 / 3, 10  # the blocks that the scan scores depth in


@dataclass(frozen=True)
class Timeline:
    frames: int
    fps: float

    @property
    def block(self) -> int:
        """Frames in a block."""
        return max(MIN_BLOCK_FRAMES, round(BLOCK_S * self.fps))

    @property
    def block_s(self) -> float:
        return self.block / self.fps

    @property
    def blocks(self) -> int:
        return math.ceil(self.frames / self.block)

    @property
    def reach(self) -> int:
        """The largest lag searched, either way."""
        return math.ceil(SEARCH_S * self.fps)

    @property
    def lags(self) -> np.ndarray:
        return np.arange(-self.reach, self.reach + 1)

    def split(self, values: np.ndarray) -> np.ndarray:
        """Per-frame values as (blocks, frames in a block), the last block filled up with zeros."""
        return np.pad(values, (0, self.blocks * self.block - self.frames)).reshape(self.blocks, self.block)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.split(values).mean(axis=1)

    def span(self, first_block: int, end_block: int) -> tuple[int, int]:
        """The frames of a range of blocks."""
        return int(first_block * self.block), int(min(end_block * self.block, self.frames))


def column(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """A column as exactly `frames` floats, NaN where it is null, not finite, too short or absent."""
    values = np.full(frames, np.nan)
    if name in table.column_names:
        found = table[name][:frames].cast(pa.float64()).to_numpy()
        values[: len(found)] = np.where(np.isfinite(found), found, np.nan)
    return values


def list_lengths(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """The length of each list in a column, for exactly `frames` rows; 0 where there is none."""
    if name not in table.column_names:
        return np.zeros(frames)
    lengths = pc.list_value_length(table[name].cast(pa.list_(pa.string())))
    return np.nan_to_num(column(pa.table({name: lengths}), name, frames))
