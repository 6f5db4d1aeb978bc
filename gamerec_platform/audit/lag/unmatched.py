"""Find where a stream moves along with the picture and matches it at no lag."""

import numpy as np

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.timeline import runs

LIVELY_SHARE = 0.7  # of the slip limit: play always has short rests
CLEAR = 2.0  # nats of support, which chance gives to about one block in thirty


def unmatched_blocks(course: Course, slip_s: float) -> list[tuple[int, int]]:
    """Ranges of blocks that are lively for about `slip_s` or more, without a match."""
    timeline = course.timeline
    needed = LIVELY_SHARE * min(slip_s, timeline.frames / timeline.fps) / timeline.block_s
    found = []
    for start, end in runs(course.fit < CLEAR):
        lively = start + np.flatnonzero(course.lively[start:end])
        if len(lively) >= max(needed, 1):
            found.append((int(lively[0]), int(lively[-1]) + 1))
    return found
