"""The one object that a scan feeds with frames."""

import numpy as np
import pyarrow as pa

from gamerec_platform.scan.evidence.depth import DepthLog
from gamerec_platform.scan.evidence.depth_scores import DepthScores
from gamerec_platform.scan.evidence.edges import depth_edges, picture_edges
from gamerec_platform.scan.evidence.picture import PictureLog
from gamerec_platform.scan.evidence.thumbnails import shrink_depth, shrink_picture


class EvidenceCollector:
    """Call `add` for each decoded frame, in rising order and with or without jumps, then `finish` once."""

    def __init__(self, fps: float) -> None:
        self._picture = PictureLog(fps)
        self._depth = DepthLog()
        self._scores = DepthScores(fps)
        self._has_depth = False

    def add(self, frame: int, picture: np.ndarray | None, depth: np.ndarray | None) -> None:
        """`picture` is 8-bit luma and `depth` 10-bit log codes, of any sizes. Neither is kept after the call."""
        if picture is not None:
            picture = shrink_picture(picture)
            self._picture.add(frame, picture)
        if depth is not None:
            depth = shrink_depth(depth)
            self._depth.add(frame, depth)
            self._has_depth = True
        if self._has_depth:
            self._scores.add(
                frame,
                None if picture is None else picture_edges(picture),
                None if depth is None else depth_edges(depth),
            )

    def finish(self, frames: int) -> dict[str, pa.Table]:
        """`picture` has a row for each of `frames`. With depth, so has `depth`, and `depth_scores` has one a block."""
        tables = {"picture": self._picture.table(frames)}
        if self._has_depth:
            tables |= {"depth": self._depth.table(frames), "depth_scores": self._scores.table()}
        return tables
