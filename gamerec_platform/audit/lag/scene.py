"""What the picture did between each frame and the next."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.motion import Motion, flow_motion, spread_over_repeats
from gamerec_platform.audit.lag.timeline import Timeline, column

MOVING_PX_PER_S = 2.0  # in a thumbnail 160 wide: about 1.5° a second
MIN_COHERENCE = 0.3  # with less of the picture following it, the motion is not surely the camera's


@dataclass(frozen=True)
class Scene:
    """Element k covers frame k to k + 1, like an input row."""

    timeline: Timeline
    motion: Motion
    moving: np.ndarray  # the view as a whole moves, not just something in it
    coherence: np.ndarray  # the share of the picture that follows the motion
    decoded: np.ndarray  # by block, not by frame

    @classmethod
    def read(cls, picture: pa.Table, fps: float) -> "Scene":
        def steps(name: str) -> np.ndarray:
            return np.append(column(picture, name, len(picture))[1:], np.nan)

        repeats = steps("is_duplicate") == 1
        x, y, zoom, coherence = (steps(name) for name in ("shift_x", "shift_y", "zoom", "coherence"))
        moving = (np.sqrt(x**2 + y**2 + zoom**2) * fps > MOVING_PX_PER_S) & (coherence >= MIN_COHERENCE)
        motion = flow_motion(*(spread_over_repeats(values, repeats) for values in (x, y, zoom)))
        timeline = Timeline(len(picture), fps)
        decoded = timeline.split(np.isfinite(column(picture, "is_still", len(picture)))).max(axis=1)
        return cls(timeline, motion, moving | repeats, np.nan_to_num(coherence), decoded)
