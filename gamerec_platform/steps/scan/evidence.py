"""Collect all that the audit needs from the pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.steps.scan.depth import DepthLog
from gamerec_platform.steps.scan.edges import EdgeScores, depth_edges, picture_edges
from gamerec_platform.steps.scan.picture import PictureLog, shrink_depth, shrink_picture
from gamerec_platform.steps.scan.renditions import RenditionLog
from gamerec_platform.steps.scan.stills import StillLog
from gamerec_platform.steps.scan.tracks import TrackedPicture, TrackLog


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

    def __init__(self, fps: float, renditions: Sequence[RenditionLog] = ()) -> None:
        self._renditions = renditions
        self._picture = PictureLog(fps)
        self._depth = DepthLog()
        self._scores = EdgeScores(fps)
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
        edges = picture_edges(picture.thumbnail) if picture and (self._has_depth or self._renditions) else None
        if self._has_depth:
            self._scores.add(frame, edges, depth.edges if depth else None)
        for rendition in self._renditions:
            rendition.add(frame, edges)

    def finish(self, frames: int) -> dict[str, pa.Table]:
        """`picture` has a row for each of `frames`. With depth, so has `depth`, and `depth_scores` has one a block."""
        tables = {"picture": self._picture.table(frames), "tracks": self._tracks.table()}
        if self._has_depth:
            tables |= {"depth": self._depth.table(frames), "depth_scores": self._scores.table()}
            tables["stills"] = self._stills.table()
        for rendition in self._renditions:
            tables |= rendition.tables()
        return tables
