"""What a lag measurement is given and what it returns."""

import math
from dataclasses import dataclass, field

from gamerec_platform.findings import Finding


@dataclass(frozen=True)
class Tolerances:
    """All include their ends. A stream outside its tolerance for less than `slip_s` only draws a warning."""

    depth_frames: int = 1
    pose_frames: int = 1
    input_early_ms: float = 150
    input_late_frames: int = 1
    slip_s: float = 5.0

    def limits(self, stream: str, fps: float) -> tuple[int, int]:
        """The earliest and the latest lag allowed, in frames."""
        if stream == "input":
            # A rate taken from timestamps is never exact, and 59.999 fps must not cost a frame of tolerance.
            return -math.floor(self.input_early_ms / 1000 * fps + 1e-3), self.input_late_frames
        frames = self.depth_frames if stream == "depth" else self.pose_frames
        return -frames, frames


@dataclass(frozen=True)
class Window:
    start_frame: int
    end_frame: int  # exclusive
    lag_frames: int | None
    confidence: float  # 0 to 1


@dataclass(frozen=True)
class Judgement:
    """The outcome of one check of one stream."""

    findings: list[Finding] = field(default_factory=list)
    blocks_certification: bool = False  # short of an error, yet the stream cannot be vouched for
    constant_lag: int | None = None


@dataclass(frozen=True)
class StreamSync:
    """One stream against the picture. At lag L, the stream's row k + L describes video frame k."""

    lag_frames: int | None = None  # the lag that holds longest; None with too little signal
    windows: list[Window] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    measured_share: float = 0.0
    matches_nowhere: bool = False  # some long stretch moves, yet fits no tolerated lag: it cannot be certified
    constant_lag: int | None = None  # set when shifting the stream by this much mends its only error
