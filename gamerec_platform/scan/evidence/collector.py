"""The one object that a scan feeds with frames."""

import numpy as np
import pyarrow as pa

from gamerec_platform.scan.evidence.depth import DepthLog
from gamerec_platform.scan.evidence.depth_scores import DepthScores
from gamerec_platform.scan.evidence.edges import DEPTH_STEP, PICTURE_STEP, edge_map
from gamerec_platform.scan.evidence.picture import PictureLog
from gamerec_platform.scan.evidence.thumbnails import even_contrast, shrink_depth, shrink_picture


class EvidenceCollector:
    """Call `add` for each decoded frame, in rising order and with or without jumps, then `finish` once."""

    def __init__(self, fps: float) -> None:
        self._picture = PictureLog(fps)
        self._depth = DepthLog()
        self._scores = DepthScores(fps)
        self._has_depth = False

    def add(self, frame: int, picture: np.ndarray | None, depth: np.ndarray | None) -> None:
        """`picture` is 8-bit luma and `depth` 10-bit log codes, of any sizes. Neither is kept after the call."""
        picture_edges = depth_edges = None
        if depth is not None:
            thumbnail = shrink_depth(depth)
            self._depth.add(frame, thumbnail)
            depth_edges = edge_map(thumbnail, DEPTH_STEP)
            self._has_depth = True
        if picture is not None:
            thumbnail = shrink_picture(picture)
            detail = even_contrast(thumbnail)
            self._picture.add(frame, thumbnail, detail)
            picture_edges = edge_map(detail, PICTURE_STEP) if self._has_depth else None
        self._scores.add(frame, picture_edges, depth_edges)

    def finish(self, frames: int) -> dict[str, pa.Table]:
        """`picture` has a row for each of `frames`. With depth, so has `depth`, and `depth_scores` has one a block."""
        tables = {"picture": self._picture.table(frames)}
        if self._has_depth:
            tables |= {"depth": self._depth.table(frames), "depth_scores": self._scores.table()}
        return tables
