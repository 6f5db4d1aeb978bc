"""The form in which tracks and stills are kept. Every picture is squeezed to one size, whatever its shape."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from gamerec_platform.model.schemas import INT, schema
from gamerec_platform.steps.stored import block_frames, in_parts

TRACK_SIZE, TRACK_POINTS, TRACK_STEPS, DEPTH_GRID = (320, 180), 60, 10, (48, 27)
TRACK_CELL = 20  # pixels; it divides both sides, and holds one point at most
_TICKS_A_PIXEL, _LOST = 16, np.iinfo(np.int16).min


def track_offsets(fps: float) -> np.ndarray:
    """The frames of a block, from its first, in which points are looked for."""
    return np.linspace(0, block_frames(fps), TRACK_STEPS + 1).round().astype(int)


@dataclass(frozen=True)
class Tracks:
    SCHEMA: ClassVar = schema(start_frame=INT, steps=pa.binary(), depth=pa.binary())

    offsets: np.ndarray
    steps: pa.ChunkedArray  # They stay as they are stored, since a caller needs only a few places of each point.
    blocks: np.ndarray  # The block of each of the `steps`.
    alive: np.ndarray  # (blocks, offsets): how many points are still followed
    grids: np.ndarray  # (blocks, rows, columns): the top 8 bits of the depth codes in each block's first row
    has_depth: np.ndarray

    @staticmethod
    def row(start: int, points: np.ndarray, codes: np.ndarray) -> dict[str, object]:
        """Each point's steps, with the low bytes apart from the high ones, compress to a third of its places."""
        ticks = np.full((TRACK_STEPS + 1, TRACK_POINTS, 2), np.nan)
        ticks[: len(points)] = np.rint(points * _TICKS_A_PIXEL)
        steps = np.nan_to_num(np.diff(ticks, axis=0, prepend=0), nan=_LOST).astype("<i2")
        depth = (codes.clip(0, 1023) // 4).astype(np.uint8).tobytes() or None
        return {"start_frame": start, "steps": steps.view(np.uint8).reshape(-1, 2).T.tobytes(), "depth": depth}

    @staticmethod
    def codes(grids: np.ndarray) -> np.ndarray:
        """The middle of the four codes that each value stands for. The ends stay the ends."""
        return grids * np.float32(1023 / 255)

    @classmethod
    def read(cls, table: pa.Table, blocks: int, fps: float) -> Self:
        own = table["start_frame"].to_numpy() // block_frames(fps)
        own = own[own < blocks]  # they rise
        alive = np.zeros((blocks, TRACK_STEPS + 1), int)
        grids, has_depth = np.zeros((blocks, *DEPTH_GRID[::-1]), np.uint8), np.zeros(blocks, bool)
        for part in in_parts(len(own)):
            rows, places = table[part], own[part]
            alive[places] = np.isfinite(_places(rows["steps"])[..., 0]).sum(axis=2)
            has_depth[with_depth := places[np.asarray(rows["depth"].is_valid())]] = True
            stored = np.frombuffer(b"".join(rows["depth"].drop_null().to_pylist()), np.uint8)
            grids[with_depth] = stored.reshape(-1, *DEPTH_GRID[::-1])
        return cls(track_offsets(fps), table["steps"], own, alive, grids, has_depth)

    def __len__(self) -> int:
        return len(self.alive)

    def points(self, chosen: np.ndarray) -> np.ndarray:
        """Return (blocks, chosen, points, 2), at the offsets that are chosen for each block. A lost point is NaN."""
        points = np.full((*chosen.shape, TRACK_POINTS, 2), np.nan, np.float32)
        for part in in_parts(len(self.blocks)):
            own = self.blocks[part]
            points[own] = _places(self.steps[part])[np.arange(len(own))[:, None], chosen[own]]
        return points


def _places(stored: pa.ChunkedArray) -> np.ndarray:
    """Return (blocks, offsets, points, 2)."""
    shape = (TRACK_STEPS + 1, TRACK_POINTS, 2)
    planes = np.frombuffer(b"".join(stored.to_pylist()), np.uint8).reshape(-1, 2, np.prod(shape))
    steps = planes.mT.copy().view("<i2").reshape(-1, *shape)
    return np.where(steps == _LOST, np.nan, steps / np.float32(_TICKS_A_PIXEL)).cumsum(axis=1)


THUMBNAIL_SIZE = (160, 90)


@dataclass(frozen=True)
class Stills:
    """The edges of the picture and of the depth in a few frames, at the size of a thumbnail."""

    SCHEMA: ClassVar = schema(frame=INT, edges=pa.binary())
    STEPS: ClassVar = 3  # Four levels of strength are enough, and compress well.

    frames: np.ndarray
    pictures: np.ndarray  # (stills, rows, columns), from 0 to 1
    depths: np.ndarray

    @classmethod
    def row(cls, frame: int, picture: np.ndarray, depth: np.ndarray) -> dict[str, object]:
        high, low = (np.rint(edges * cls.STEPS).astype(np.uint8) for edges in (picture, depth))
        return {"frame": frame, "edges": (high * (cls.STEPS + 1) + low).tobytes()}

    @classmethod
    def read(cls, table: pa.Table) -> Self:
        both = np.frombuffer(b"".join(table["edges"].to_pylist()), np.uint8).reshape(-1, *THUMBNAIL_SIZE[::-1])
        pictures, depths = (levels / np.float32(cls.STEPS) for levels in np.divmod(both, cls.STEPS + 1))
        return cls(table["frame"].to_numpy(), pictures, depths)
