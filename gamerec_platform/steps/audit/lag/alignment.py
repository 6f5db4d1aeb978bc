"""Judge a lag against its tolerance, and the stretches in which no lag matches."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gamerec_platform.model.columns import runs
from gamerec_platform.model.findings import Code, Finding, Severity
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.estimate import Fault, Judgement, LagEstimate, Stretch, lag_text, span_text
from gamerec_platform.steps.audit.lag.signals import Scene


@dataclass(frozen=True)
class Excursion:
    """Stretches outside the tolerance with none inside it between them."""

    stretches: list[Stretch]
    seen_s: float  # from the first block that shows it to the last
    possible_s: float  # between the blocks on either side that are surely in tolerance
    reach: tuple[int, int]  # those blocks


def judge_lag(
    stream: str, estimate: LagEstimate, decoded: np.ndarray, limits: tuple[int, int], slip_s: float
) -> Judgement:
    """`decoded` marks the blocks that the scan looked at."""
    timeline = estimate.timeline
    excursions = _excursions(estimate, decoded, limits)
    limit_s = min(slip_s, timeline.frames / timeline.fps)
    long_s = limit_s - 1.01 * timeline.block_s  # either end may fall in mid-block
    allowed = f"The tolerance is {limits[0]:+} to {limits[1]:+} frame{'s' * (limits[1] != 1)}."
    if (
        estimate.lag is not None
        and len({limits[0] <= lag <= limits[1] for lag in (estimate.lag, *estimate.rivals)}) > 1
    ):
        about = lag_text(estimate.lag, timeline.fps)
        message = f"The {stream} stream is about {about}, too near the limit to call. {allowed}"
        return Judgement([], [Finding("warning", Code.TOO_LITTLE_SIGNAL, message)], is_in_doubt=True)
    if estimate.lag is not None and not limits[0] <= estimate.lag <= limits[1] and estimate.is_faint:
        message = f"The {stream} stream may be {lag_text(estimate.lag, timeline.fps)}, but the signs are faint."
        return Judgement([], [Finding("warning", Code.TOO_LITTLE_SIGNAL, message)], is_in_doubt=True)
    if excursions and estimate.lag is not None and not limits[0] <= estimate.lag <= limits[1] and _is_steady(estimate):
        message = f"The {stream} stream is {lag_text(estimate.lag, timeline.fps)} throughout. {allowed}"
        return Judgement(
            [Fault(Finding("error", Code.LAG_OUT_OF_TOLERANCE, message), 0, timeline.frames, estimate.lag)]
        )

    faults, in_doubt = [], False
    for excursion in excursions:
        too_long = excursion.seen_s >= tuning.MOST * limit_s and excursion.possible_s >= long_s
        severity: Severity = "error" if too_long else "warning"
        span = timeline.span(excursion.stretches[0].start, excursion.stretches[-1].end)
        where = span_text(*span, timeline.fps)
        lag = max(excursion.stretches, key=lambda stretch: stretch.support).lag
        if too_long and drifts(estimate):
            first, last = (lag_text(estimate.stretches[end].lag, timeline.fps) for end in (0, -1))
            code, message = Code.LAG_DRIFT, f"drifts from {first} to {last}, and is out of tolerance {where}."
        else:
            code, message = Code.LAG_SLIP, f"slips to {lag_text(lag, timeline.fps)} {where}."
        if not too_long and excursion.possible_s >= long_s:
            in_doubt = True
            message += f" It could not be measured nearby, so the slip may last {excursion.possible_s:.1f} s."
        finding = Finding(severity, code, f"The {stream} stream {message} {allowed}", *span)
        faults.append(Fault(finding, *timeline.span(*excursion.reach), lag))
    return Judgement(faults, is_in_doubt=in_doubt)


def _excursions(estimate: LagEstimate, decoded: np.ndarray, limits: tuple[int, int]) -> list[Excursion]:
    elapsed = np.append(0, np.cumsum(decoded)) * estimate.timeline.block_s
    found = []
    for inside, group in groupby(estimate.stretches, key=lambda stretch: limits[0] <= stretch.lag <= limits[1]):
        if inside:
            continue
        stretches = list(group)
        start, end = stretches[0].start, stretches[-1].end
        before = start - _reach(estimate, stretches[0].lag, np.arange(start)[::-1])
        after = end + _reach(estimate, stretches[-1].lag, np.arange(end, len(decoded)))
        reach = max(before - 1, 0), after + 1  # it may begin and end in mid-block
        found.append(Excursion(stretches, elapsed[end] - elapsed[start], elapsed[after] - elapsed[before], reach))
    return found


def _reach(estimate: LagEstimate, lag: int, blocks: np.ndarray) -> int:
    """How many of `blocks`, taken in order, might have `lag` instead of the lag that they were given."""
    against = np.where(estimate.showing[blocks], estimate.fit[blocks] - estimate.support_for(lag)[blocks], 0)
    return int(np.argmax(np.append(np.cumsum(against), np.inf) > tuning.CHANGE_COST))


def _is_steady(estimate: LagEstimate) -> bool:
    off = np.abs(estimate.block_lags[estimate.showing] - estimate.lag)
    return bool(off.max() <= 1 and (off == 0).mean() >= tuning.NEARLY_ALL) and not drifts(estimate)


def drifts(estimate: LagEstimate) -> bool:
    steps = np.diff([lag for lag, _ in groupby(stretch.lag for stretch in estimate.stretches)])
    return len(steps) >= tuning.DRIFT_LAGS - 1 and abs(steps.sum()) >= 0.75 * np.abs(steps).sum()


# Judge the gaps in an estimate: where a stream moves along with the picture and does not match it at any lag.


def judge_gaps(stream: str, estimate: LagEstimate, scene: Scene, limits: tuple[int, int], slip_s: float) -> Judgement:
    timeline = estimate.timeline
    limit = min(slip_s, timeline.frames / timeline.fps) / timeline.block_s
    gaps = [slice(*gap) for gap in runs(unsupported(estimate, slip_s))]
    share, longest_s = tuning.INPUT_ALLOWANCE if stream == "input" else tuning.SCENE_ALLOWANCE
    coherence = timeline.means(scene.coherence)
    moving = timeline.means(scene.moving)
    expected = (
        estimate.lively & (moving > 0) if stream == "input" else estimate.lively
    )  # in a menu, only a cursor moves
    active, missed = expected | (moving > 0.5), expected & ~estimate.showing
    chance = math.log(len(timeline.lags) * max(1, sum(estimate.lively[gap].sum() for gap in gaps) / limit))
    findings, unmatched, blocks = [], 0, False
    for gap in gaps:
        lively = gap.start + np.flatnonzero(missed[gap])
        lag, support = _best_lag(estimate, gap)
        if estimate.lag is not None and support > chance + tuning.HINT_MARGIN and not limits[0] <= lag <= limits[1]:
            span = timeline.span(gap.start, gap.stop)
            message = (
                f"The {stream} stream may be {lag_text(lag, timeline.fps)} {span_text(*span, timeline.fps)}. "
                "There is too little signal to be sure."
            )
            if lag != estimate.lag:
                findings.append(Finding("warning", Code.LAG_SLIP, message, *span))
                blocks |= gap.stop - gap.start >= limit - 2  # or it would be allowed, even if it were sure
                continue
        if len(lively) >= max(1, tuning.HALF * limit):
            span = timeline.span(lively[0], lively[-1] + 1)
            message = (
                f"The {stream} stream moves along with the picture {span_text(*span, timeline.fps)}, yet does not "
                "match it at any lag. It may be from another recording."
            )
            findings.append(Finding("warning", Code.STREAM_UNMATCHED, message, *span))
            unmatched += active[gap].sum()
            blocks |= len(lively) * timeline.block_s > longest_s
            blocks |= stream != "input" and np.median(coherence[lively]) >= tuning.CLEAR_COHERENCE
    return Judgement([], findings, bool(blocks or unmatched > share * active.sum()))


def unsupported(estimate: LagEstimate, slip_s: float) -> np.ndarray:
    """The blocks that lie in some run without support that is nearly as long as the slip limit."""
    timeline = estimate.timeline
    length = max(1, round(tuning.MOST * min(slip_s, timeline.frames / timeline.fps) / timeline.block_s))
    fit, window = _loose_fit(estimate), np.ones(min(length, estimate.timeline.blocks))
    return np.convolve(np.convolve(fit, window, "valid") < tuning.MATCHED, window) > 0


def _loose_fit(estimate: LagEstimate) -> np.ndarray:
    """Each block's support for its lag or one beside it, 0 outside the stretches."""
    fit = np.zeros(estimate.timeline.blocks)
    for stretch in estimate.stretches:
        blocks, columns = slice(stretch.start, stretch.end), stretch.lag - estimate.timeline.lags[0] + np.arange(-1, 2)
        fit[blocks] = np.log(np.exp(estimate.support[blocks].take(columns, axis=1, mode="clip")) @ tuning.NEIGHBOURS)
    return fit


def _best_lag(estimate: LagEstimate, gap: slice) -> tuple[int, float]:
    """The lag that a gap favours, and its support."""
    totals = estimate.support[gap].sum(axis=0)
    return int(estimate.timeline.lags[totals.argmax()]), float(totals.max())
