"""The evidence in the other pictures of a session: the normals, the picture with a HUD, and the mosaic.

Each costs as much to decode as the picture does, so only a few stretches of it are, each from a keyframe.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import av
import numpy as np
import pyarrow as pa

from gamerec_platform.media.images import luma, rgb
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import MOSAIC, NORMALS
from gamerec_platform.steps.scan.edges import EdgeScores, picture_edges
from gamerec_platform.steps.scan.job import busiest_start
from gamerec_platform.steps.scan.media_files import MediaFile
from gamerec_platform.steps.scan.picture import shrink_picture
from gamerec_platform.steps.stored import NORMAL_GRIDS, block_frames
from gamerec_platform.steps.tracks import DEPTH_GRID

STRETCH_S, SESSION_S_A_STRETCH, FEWEST_STRETCHES = 2, 60, 3


def sampled_stretches(file: MediaFile, fps: float) -> list[tuple[int, int]]:
    """Return the busiest stretch of each part of the file."""
    length = round(STRETCH_S * fps)
    count = max(FEWEST_STRETCHES, round(file.frames / fps / SESSION_S_A_STRETCH))
    if file.frames < count * (length + 1):
        return [(0, file.frames)]
    parts = pairwise(np.linspace(0, file.frames, count + 1).astype(int).tolist())
    starts = [
        busiest_start(file.packet_bytes, file.keyframes.frames, low, high - length, length) for low, high in parts
    ]
    return [(start, start + length) for start in starts]


class RenditionLog:
    """It keeps step with the picture's own decoding. The file's packets must have been counted."""

    def __init__(self, name: str, file: MediaFile, fps: float) -> None:
        self.name, self._file, self._fps = name, file, fps
        self._scores, self._grids = EdgeScores(fps), list[dict[str, object]]()
        self._frames = self._sampled_frames()
        self._next = next(self._frames, None)

    def add(self, frame: int, edges_of_picture: np.ndarray | None) -> None:
        own = None
        if self._next and self._next[0] == frame:
            shown, self._next = self._next[1], next(self._frames, None)
            own = self._edges(luma(shown))
            if self.name == NORMALS and frame % block_frames(self._fps) == 0:
                self._grids.append({"frame": frame, "colours": rgb(shown, *DEPTH_GRID).tobytes()})
        self._scores.add(frame, own, edges_of_picture)

    def tables(self) -> dict[str, pa.Table]:
        """Return its scores, whose lags are those of the picture against it; and for normals, their colours."""
        tables = {f"{self.name}_scores": self._scores.table()}
        if self.name == NORMALS:
            tables["normal_grids"] = pa.Table.from_pylist(self._grids, NORMAL_GRIDS)
        return tables

    def _sampled_frames(self) -> Iterator[tuple[int, av.VideoFrame]]:
        """A file that cannot be decoded gives no more frames, and so cannot show that it is on time."""
        with suppress(ContentError):
            yield from self._file.stretches(sampled_stretches(self._file, self._fps))

    def _edges(self, plane: np.ndarray) -> np.ndarray:
        if self.name != MOSAIC:
            return picture_edges(shrink_picture(plane))
        # Its four tiles show one view, so it does not matter which of them is the picture.
        tiles = [tile for half in np.array_split(plane, 2) for tile in np.array_split(half, 2, axis=1)]
        return np.mean([picture_edges(shrink_picture(tile)) for tile in tiles], axis=0)
