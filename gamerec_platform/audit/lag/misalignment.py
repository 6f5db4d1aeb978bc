"""Judge a measured course against its tolerance: a constant lag, drift or slips."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.track import Stretch
from gamerec_platform.audit.lag.wording import lag_text, span_text
from gamerec_platform.findings import Code, Finding, Severity

SEEN_SHARE = 0.7  # of the slip limit, that must be measured before the unmeasured rest is counted in
RULED_OUT = 4.0  # nats against a slip's lag that mark its furthest possible end
STEADY_SHARE = 0.9  # of measured blocks at one lag; the rest may be a frame off, as a lag between two frames is
DRIFT_STEPS = 3  # different lags, each beyond the last


@dataclass(frozen=True)
class Excursion:
    """Stretches outside the tolerance with none inside it between them."""

    stretches: list[Stretch]
    seen_s: float  # from the first block that shows it to the last
    possible_s: float  # between the blocks on either side that are surely in tolerance


def judge_lag(stream: str, course: Course, decoded: np.ndarray, limits: tuple[int, int], slip_s: float) -> Judgement:
    """`decoded` marks the blocks that the scan looked at."""
    timeline = course.timeline
    excursions = _excursions(course, decoded, limits)
    limit_s = min(slip_s, timeline.frames / timeline.fps)
    long_s = limit_s - 1.01 * timeline.block_s  # either end may fall in mid-block
    allowed = f"The tolerance is {limits[0]:+} to {limits[1]:+} frames."
    if course.lag is not None and len({limits[0] <= lag <= limits[1] for lag in (course.lag, *course.rivals)}) > 1:
        message = (
            f"The {stream} stream is about {lag_text(course.lag, timeline.fps)}, too near the limit to call. {allowed}"
        )
        return Judgement([Finding("warning", Code.TOO_LITTLE_SIGNAL, message)], blocks_certification=True)
    if excursions and course.lag is not None and not limits[0] <= course.lag <= limits[1] and _is_steady(course):
        message = f"The {stream} stream is {lag_text(course.lag, timeline.fps)} throughout. {allowed}"
        return Judgement([Finding("error", Code.LAG_OUT_OF_TOLERANCE, message)], constant_lag=course.lag)

    findings, in_doubt = [], False
    for excursion in excursions:
        too_long = excursion.seen_s >= SEEN_SHARE * limit_s and excursion.possible_s >= long_s
        severity: Severity = "error" if too_long else "warning"
        span = timeline.span(excursion.stretches[0].start, excursion.stretches[-1].end)
        where = span_text(*span, timeline.fps)
        if too_long and _drifts(course):
            first, last = (lag_text(course.stretches[end].lag, timeline.fps) for end in (0, -1))
            code, message = Code.LAG_DRIFT, f"drifts from {first} to {last}, and is out of tolerance {where}."
        else:
            lag = max(excursion.stretches, key=lambda stretch: stretch.support).lag
            code, message = Code.LAG_SLIP, f"slips to {lag_text(lag, timeline.fps)} {where}."
        if not too_long and excursion.possible_s >= long_s:
            in_doubt = True
            message += f" It could not be measured nearby, so the slip may last {excursion.possible_s:.1f} s."
        findings.append(Finding(severity, code, f"The {stream} stream {message} {allowed}", *span))
    return Judgement(findings, blocks_certification=in_doubt)


def _excursions(course: Course, decoded: np.ndarray, limits: tuple[int, int]) -> list[Excursion]:
    elapsed = np.append(0, np.cumsum(decoded)) * course.timeline.block_s
    found = []
    for inside, group in groupby(course.stretches, key=lambda stretch: limits[0] <= stretch.lag <= limits[1]):
        if inside:
            continue
        stretches = list(group)
        start, end = stretches[0].start, stretches[-1].end
        before = start - _reach(course, stretches[0].lag, np.arange(start)[::-1])
        after = end + _reach(course, stretches[-1].lag, np.arange(end, len(decoded)))
        found.append(Excursion(stretches, elapsed[end] - elapsed[start], elapsed[after] - elapsed[before]))
    return found


def _reach(course: Course, lag: int, blocks: np.ndarray) -> int:
    """How many of `blocks`, taken in order, might have `lag` instead of the lag that they were given."""
    against = np.where(course.showing[blocks], course.fit[blocks] - course.support_for(lag)[blocks], 0)
    return int(np.argmax(np.append(np.cumsum(against), np.inf) > RULED_OUT))


def _is_steady(course: Course) -> bool:
    off = np.abs(course.block_lags[course.showing] - course.lag)
    return bool(off.max() <= 1 and (off == 0).mean() >= STEADY_SHARE) and not _drifts(course)


def _drifts(course: Course) -> bool:
    steps = np.diff([lag for lag, _ in groupby(stretch.lag for stretch in course.stretches)])
    return len(steps) >= DRIFT_STEPS - 1 and abs(steps.sum()) >= 0.75 * np.abs(steps).sum()
