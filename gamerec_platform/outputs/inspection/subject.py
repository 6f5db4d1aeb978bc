"""All that is stored about the session that a page shows, and which of its frames are previewed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import column
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import Finding
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.steps.audit.lag.estimate import Tolerances


@dataclass(frozen=True)
class Subject:
    recording: RecordingInfo
    settings: SessionSettings
    clock: Clock
    audit: Mapping[str, Any]  # its row of AUDITS
    findings: list[Finding]  # errors first
    windows: pa.Table  # SYNC_WINDOWS
    rows: pa.Table  # the logs by frame, before any repair
    picture: pa.Table  # the scan's evidence by frame

    def shift(self, stream: str) -> int:
        """The lag that a repair took out of the audit's figures, and that the delivered files still have."""
        return self.audit[f"{stream}_shift_frames"]

    def delivered_lag(self, stream: str) -> int | None:
        lag = self.audit[f"{stream}_lag_frames"]
        return None if lag is None else lag + self.shift(stream)

    def depth_lag_at(self, frame: int) -> int:
        """As delivered, in the window that holds this frame; 0 where it was not measured."""
        holds = (pc.field("start_frame") <= frame) & (pc.field("end_frame") > frame)
        lags = self.windows.filter(holds & (pc.field("stream") == "depth"))["lag_frames"].drop_null()
        return lags[0].as_py() + self.shift("depth") if len(lags) else 0

    def limits(self, stream: str) -> tuple[int, int]:
        return Tolerances(**self.settings.audit.model_dump()).limits(stream, self.clock.fps)


# Which frames the preview shows.

# No frame is skipped, since a lag of two must show. So a high rate gets a shorter stretch.
LONGEST_S, MOST_FRAMES = 6, 240
LEAD_SHARE = 1 / 6  # of the stretch, before the frame that it is about


@dataclass(frozen=True)
class Excerpt:
    start: int
    end: int  # exclusive
    focus: int  # the frame that the page opens on
    reason: str

    def __len__(self) -> int:
        return self.end - self.start


def choose_excerpt(subject: Subject, at_s: float | None = None) -> Excerpt:
    clock = subject.clock
    if not clock.frames:
        return Excerpt(0, 0, 0, "")
    length = min(max(round(LONGEST_S * clock.fps), 1), MOST_FRAMES, clock.frames)
    if at_s is None:
        focus, reason = _first_finding(subject) or _sharpest_turn(subject)
    elif 0 <= at_s <= clock.edges_s[-1]:
        focus, reason = int(clock.frame_at(np.array(at_s))), "as asked"
    else:
        raise UsageError(f"--at {at_s:g} is outside the session, which lasts {clock.edges_s[-1]:.2f} s")
    focus = int(np.clip(focus, 0, clock.frames - 1))
    start = int(np.clip(focus - round(LEAD_SHARE * length), 0, clock.frames - length))
    return Excerpt(start, start + length, focus, reason)


def _first_finding(subject: Subject) -> tuple[int, str] | None:
    """A lesser finding never draws the preview away from a graver one that holds for the whole session."""
    for number, finding in enumerate(subject.findings, start=1):
        if finding.start_frame is not None and finding.severity == subject.findings[0].severity:
            return finding.start_frame, f"where finding {number} begins"
    return None


def _sharpest_turn(subject: Subject) -> tuple[int, str]:
    shift, coherence = (column(subject.picture, name, subject.clock.frames) for name in ("shift_x", "coherence"))
    turning = np.nan_to_num(np.abs(shift) * coherence**2)
    if not turning.any():
        return 0, "from the start"
    return int(np.convolve(turning, np.ones(5))[2:-2].argmax()), "at a fast turn, where a lag shows best"
