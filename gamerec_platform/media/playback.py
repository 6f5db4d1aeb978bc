"""A session's pictures and distances by frame number, with any repair applied."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Self

import av
import numpy as np
import pyarrow as pa

from gamerec_platform.media.depth import depth_codes, depth_values, metres_by_code, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.store.location import Location


class Playback(ExitStack):
    def __init__(self, root: Location, recording: RecordingInfo, index: pa.Table, repair: Repair) -> None:
        super().__init__()
        self.recording, self._repair = recording, repair
        self.video, self.depth = (self.enter_context(Footage(root, recording, s, index)) for s in ("video", "depth"))
        self._depth_lags = repair.lags("depth", self.video.frames)

    def __enter__(self) -> Self:
        return self

    def pictures(self, frames: Iterable[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        return (found for frame in frames for found in self.video.read(frame, frame + 1))

    def distances(self, frames: Iterable[int], size: tuple[int, int]) -> Iterator[tuple[int, np.ndarray]]:
        """Along the optical axis, and NaN where there is none. A frame without a depth map is passed over."""
        declared, values = self.recording.depth, self.recording.depth_values
        for frame in frames if declared else ():
            assert declared
            for _, found in self.depth.read(row := frame + int(self._depth_lags[frame]), row + 1):
                if values:
                    metres = self._repair.metres(values.metres(depth_values(found, "depth")), declared)
                else:
                    codes = self._repair.depth(depth_codes(found, "depth", self.recording), declared)
                    metres = metres_by_code(self._repair.encoding(declared))[codes]
                yield frame, resize_codes(metres, *size).astype(np.float32)
