"""Which frames a page previews."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gamerec_platform.model.columns import column
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import Code
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.steps.scan.picture import WIDTH

# No frame is skipped, since a lag of two must show. So a high rate gets a shorter stretch.
LONGEST_S, MOST_FRAMES, MOST_EXCERPTS = 6, 240, 8
LEAD_SHARE = 1 / 6  # of the stretch, before the frame that it is about
FAST_WIDTHS_A_SECOND = 0.3
SLIPS = (Code.LAG_SLIP, Code.STREAM_FROZEN, Code.GEOMETRY_WRONG, Code.DECODE_ERRORS, Code.REPAIRED)


@dataclass(frozen=True)
class PreviewSpan:
    start: int
    end: int  # exclusive
    focus: int  # the frame that the page opens on
    reason: str

    def __len__(self) -> int:
        return self.end - self.start


def choose_excerpts(subject: Subject, at_s: float | None = None) -> list[PreviewSpan]:
    clock = subject.clock
    if not clock.frames:
        return []
    length = min(max(round(LONGEST_S * clock.fps), 1), MOST_FRAMES, clock.frames)
    if at_s is None:
        moments = list(islice(_moments(subject, length), MOST_EXCERPTS))
    elif 0 <= at_s <= clock.edges_s[-1]:
        moments = [(int(clock.frame_at(np.array(at_s))), "as asked")]
    else:
        raise UsageError(f"--at {at_s:g} is outside the session, which lasts {clock.edges_s[-1]:.2f} s")
    length, excerpts = length if len(moments) == 1 else -(-length // 2), []
    for frame, reason in moments:
        focus = int(np.clip(frame, 0, clock.frames - 1))
        lead = round((LEAD_SHARE if len(moments) == 1 else 1 / 2) * length)
        start = int(np.clip(focus - lead, 0, clock.frames - length))
        excerpts.append(PreviewSpan(start, start + length, focus, reason))
    return excerpts


def _moments(subject: Subject, length: int) -> Iterator[tuple[int, str]]:
    """Where each fault begins and ends. One that holds throughout shows best in a turn."""
    faults = {n: f for n, f in enumerate(subject.findings, start=1) if f.severity == "error" or f.code in SLIPS}
    if all(finding.start_frame is None for finding in faults.values()) or any(
        finding.start_frame is None and finding.severity == "error" for finding in faults.values()
    ):
        yield _sharpest_turn(subject)
    for number, finding in faults.items():
        if finding.start_frame is not None:
            yield finding.start_frame, f"where finding {number} begins"
            if finding.start_frame + length // 4 < (finding.end_frame or 0) < subject.clock.frames:
                yield finding.end_frame or 0, f"where finding {number} ends"


def _sharpest_turn(subject: Subject) -> tuple[int, str]:
    shift, coherence = (column(subject.picture, name, subject.clock.frames) for name in ("shift_x", "coherence"))
    turning = np.convolve(np.nan_to_num(np.abs(shift) * coherence**2), np.ones(5) / 5)[2:-2]
    if turning.max() * subject.clock.fps < FAST_WIDTHS_A_SECOND * WIDTH:
        return 0, "from the start"
    return int(turning.argmax()), "at a fast turn, where a lag shows best"
