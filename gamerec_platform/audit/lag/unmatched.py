"""Judge the gaps in a course: where a stream moves along with the picture and does not match it at any lag."""

import math
from dataclasses import dataclass

import numpy as np

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.wording import lag_text, span_text
from gamerec_platform.columns import runs
from gamerec_platform.findings import Code, Finding

LIVELY_SHARE = 0.5  # of the slip limit: play always has short rests, and a few blocks match by chance
GAP_SHARE = 0.7  # of the slip limit: the shortest gap, since a fault's ends can pass for matches
MATCHED = 3.0  # nats that so long a run of blocks must add up to
NEIGHBOURS = (0.2, 0.6, 0.2)  # weights of a lag and those beside it: a block that is one frame off still matches
HINT_MARGIN = 1.5  # nats beyond the best that chance offers in the gaps
CLEAR_COHERENCE = 0.7  # a picture that is tracked this well leaves no excuse for a mismatch


@dataclass(frozen=True)
class Allowance:
    """How much unmatched time an aligned stream may have."""

    share: float  # of the time in which the picture moves
    longest_s: float
    in_clear_picture: bool


# Smoke, darkness or heavy compression hide the scene now and then.
SCENE_ALLOWANCE = Allowance(share=0.1, longest_s=20, in_clear_picture=False)
# In a cutscene or a vehicle the hand moves and the camera does something else, however clear the picture.
INPUT_ALLOWANCE = Allowance(share=0.35, longest_s=60, in_clear_picture=True)


def judge_gaps(stream: str, course: Course, scene: Scene, limits: tuple[int, int], slip_s: float) -> Judgement:
    timeline = course.timeline
    limit = min(slip_s, timeline.frames / timeline.fps) / timeline.block_s
    gaps = _gaps(course, max(1, round(GAP_SHARE * limit)))
    allowance = INPUT_ALLOWANCE if stream == "input" else SCENE_ALLOWANCE
    coherence = timeline.means(scene.coherence)
    moving = timeline.means(scene.moving)
    expected = course.lively & (moving > 0) if stream == "input" else course.lively  # in a menu, only a cursor moves
    active, missed = expected | (moving > 0.5), expected & ~course.showing
    chance = math.log(len(timeline.lags) * max(1, sum(course.lively[gap].sum() for gap in gaps) / limit))
    findings, unmatched, blocks = [], 0, False
    for gap in gaps:
        lively = gap.start + np.flatnonzero(missed[gap])
        lag, support = _best_lag(course, gap)
        if course.lag is not None and support > chance + HINT_MARGIN and not limits[0] <= lag <= limits[1]:
            span = timeline.span(gap.start, gap.stop)
            message = (
                f"The {stream} stream may be {lag_text(lag, timeline.fps)} {span_text(*span, timeline.fps)}. "
                "There is too little signal to be sure."
            )
            if lag != course.lag:
                findings.append(Finding("warning", Code.LAG_SLIP, message, *span))
                blocks = True
                continue
        if len(lively) >= max(1, LIVELY_SHARE * limit):
            span = timeline.span(lively[0], lively[-1] + 1)
            message = (
                f"The {stream} stream moves along with the picture {span_text(*span, timeline.fps)}, yet does not "
                f"match it at any lag within {timeline.reach} frames. It may be further off, or from another recording."
            )
            findings.append(Finding("warning", Code.STREAM_UNMATCHED, message, *span))
            unmatched += active[gap].sum()
            blocks |= len(lively) * timeline.block_s > allowance.longest_s
            blocks |= not allowance.in_clear_picture and np.median(coherence[lively]) >= CLEAR_COHERENCE
    return Judgement(findings, bool(blocks or unmatched > allowance.share * active.sum()))


def _gaps(course: Course, length: int) -> list[slice]:
    """The blocks that lie in some run of `length` without support."""
    fit, window = _loose_fit(course), np.ones(min(length, course.timeline.blocks))
    return [slice(*gap) for gap in runs(np.convolve(np.convolve(fit, window, "valid") < MATCHED, window) > 0)]


def _loose_fit(course: Course) -> np.ndarray:
    """Each block's support for its lag or one beside it, 0 outside the stretches."""
    fit = np.zeros(course.timeline.blocks)
    for stretch in course.stretches:
        blocks, columns = slice(stretch.start, stretch.end), course.timeline.reach + stretch.lag + np.arange(-1, 2)
        fit[blocks] = np.log(np.exp(course.support[blocks].take(columns, axis=1, mode="clip")) @ NEIGHBOURS)
    return fit


def _best_lag(course: Course, gap: slice) -> tuple[int, float]:
    """The lag that a gap favours, and its support."""
    totals = course.support[gap].sum(axis=0)
    return int(course.timeline.lags[totals.argmax()]), float(totals.max())
