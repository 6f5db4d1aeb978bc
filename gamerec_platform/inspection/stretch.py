"""Which frames the preview shows."""

from dataclasses import dataclass

import numpy as np

from gamerec_platform.audit.lag.timeline import column
from gamerec_platform.errors import UsageError
from gamerec_platform.inspection.subject import Subject

# No frame is skipped, since a lag of two must show. So a high rate gets a shorter stretch.
LONGEST_S, MOST_FRAMES = 6, 240
LEAD_SHARE = 1 / 6  # of the stretch, before the frame that it is about


@dataclass(frozen=True)
class Stretch:
    start: int
    end: int  # exclusive
    focus: int  # the frame that the page opens on
    reason: str

    def __len__(self) -> int:
        return self.end - self.start


def choose_stretch(subject: Subject, at_s: float | None = None) -> Stretch:
    clock = subject.clock
    if not clock.frames:
        return Stretch(0, 0, 0, "")
    length = min(max(round(LONGEST_S * clock.fps), 1), MOST_FRAMES, clock.frames)
    if at_s is None:
        focus, reason = _first_finding(subject) or _sharpest_turn(subject)
    elif 0 <= at_s <= clock.edges_s[-1]:
        focus, reason = int(clock.frame_at(np.array(at_s))), "as asked"
    else:
        raise UsageError(f"--at {at_s:g} is outside the session, which lasts {clock.edges_s[-1]:.2f} s")
    focus = int(np.clip(focus, 0, clock.frames - 1))
    start = int(np.clip(focus - round(LEAD_SHARE * length), 0, clock.frames - length))
    return Stretch(start, start + length, focus, reason)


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
