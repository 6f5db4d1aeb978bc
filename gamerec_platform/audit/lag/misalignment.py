"""Judge a measured course against its tolerance: a constant lag, drift or slips."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.track import Stretch
from gamerec_platform.audit.lag.wording import lag_text, span_text
from gamerec_platform.findings import Finding, Severity

SEEN_SHARE = 0.6  # of the slip limit, that must be measured before the unmeasured rest is counted in
STEADY_SHARE = 0.9  # of measured blocks at one lag; the rest may be a frame off, as a lag between two frames is
DRIFT_STEPS = 3  # different lags, each beyond the last


@dataclass(frozen=True)
class Excursion:
    """Stretches outside the tolerance with none inside it between them."""

    stretches: list[Stretch]
    seen_s: float  # from the first block that shows it to the last
    possible_s: float  # between the blocks on either side that are surely in tolerance


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]
    constant_lag: int | None = None
    in_doubt: bool = False  # a slip was seen whose ends were not, and it may be too long


def judge(stream: str, course: Course, decoded: np.ndarray, limits: tuple[int, int], slip_s: float) -> Judgement:
    """`decoded` marks the blocks that the scan looked at."""
    timeline = course.timeline
    excursions = _excursions(course, decoded, limits)
    long_s = min(slip_s, timeline.frames / timeline.fps) - 1.01 * timeline.block_s  # either end may fall in mid-block
    allowed = f"The tolerance is {limits[0]:+} to {limits[1]:+} frames."
    if excursions and course.lag is not None and not limits[0] <= course.lag <= limits[1] and _is_steady(course):
        message = f"The {stream} stream is {lag_text(course.lag, timeline.fps)} throughout. {allowed}"
        return Judgement([Finding("error", "lag_out_of_tolerance", message)], constant_lag=course.lag)

    findings, in_doubt = [], False
    for excursion in excursions:
        too_long = excursion.seen_s >= SEEN_SHARE * long_s and excursion.seen_s + excursion.possible_s >= 2 * long_s
        severity: Severity = "error" if too_long else "warning"
        span = timeline.span(excursion.stretches[0].start, excursion.stretches[-1].end)
        where = span_text(*span, timeline.fps)
        if too_long and _drifts(course):
            first, last = (lag_text(course.stretches[end].lag, timeline.fps) for end in (0, -1))
            code, message = "lag_drift", f"drifts from {first} to {last}, and is out of tolerance {where}."
        else:
            lag = max(excursion.stretches, key=lambda stretch: stretch.support).lag
            code, message = "lag_slip", f"slips to {lag_text(lag, timeline.fps)} {where}."
        if not too_long and excursion.possible_s >= long_s:
            in_doubt = True
            message += f" It could not be measured nearby, so the slip may last {excursion.possible_s:.1f} s."
        findings.append(Finding(severity, code, f"The {stream} stream {message} {allowed}", *span))
    return Judgement(findings, in_doubt=in_doubt)


def _excursions(course: Course, decoded: np.ndarray, limits: tuple[int, int]) -> list[Excursion]:
    elapsed = np.append(0, np.cumsum(decoded)) * course.timeline.block_s
    found = []
    for inside, group in groupby(course.stretches, key=lambda stretch: limits[0] <= stretch.lag <= limits[1]):
        if inside:
            continue
        stretches = list(group)
        start, end = stretches[0].start, stretches[-1].end
        before = max((other.end for other in course.stretches if other.end <= start), default=0)
        after = min((other.start for other in course.stretches if other.start >= end), default=len(decoded))
        found.append(Excursion(stretches, elapsed[end] - elapsed[start], elapsed[after] - elapsed[before]))
    return found


def _is_steady(course: Course) -> bool:
    off = np.abs(course.block_lags[course.showing] - course.lag)
    return off.max() <= 1 and (off == 0).mean() >= STEADY_SHARE


def _drifts(course: Course) -> bool:
    steps = np.diff([lag for lag, _ in groupby(stretch.lag for stretch in course.stretches)])
    return len(steps) >= DRIFT_STEPS - 1 and abs(steps.sum()) >= 0.75 * np.abs(steps).sum()
