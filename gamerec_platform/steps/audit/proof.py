"""Turn one stream's evidence into what is proved right, what is proved wrong, and what is left in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from gamerec_platform.model.columns import flags_in, runs, sums_in
from gamerec_platform.model.findings import Code, Finding, Severity
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.estimate import LagEstimate, Stretch, best_stretches
from gamerec_platform.steps.audit.lag.signals import Motion, PictureMotion, Timeline
from gamerec_platform.steps.audit.verdicts import Fault, StreamVerdict, lag_text, span_text
from gamerec_platform.steps.scenes.marks import Scenes


@dataclass(frozen=True)
class Witness:
    """What each block says of a stream at its lag. A block that is dark, or full of a weapon, says nothing."""

    agrees: np.ndarray
    objects: np.ndarray

    @classmethod
    def of(cls, estimate: LagEstimate, views: list[Motion], picture: PictureMotion) -> "Witness":
        """A block objects only where the camera's motion is known, from a pose or a picture that was followed."""
        timeline = estimate.timeline
        is_known = timeline.means(picture.coherence) >= tuning.MIN_COHERENCE
        for view in views[1:]:
            is_known |= np.isfinite(timeline.means(view.turn_left.values))
        against = estimate.loose_fit < -timeline.options.objecting_nats
        return cls(estimate.showing, against & estimate.lively & is_known)


def stream_verdict(
    stream: str,
    estimate: LagEstimate,
    witness: Witness,
    scenes: Scenes,
    unsound: np.ndarray,
    faults: Sequence[Fault] = (),
    findings: Sequence[Finding] = (),
) -> StreamVerdict:
    """`unsound` marks the frames whose own rows are absent or cannot be trusted."""
    timeline, (late, doubts) = estimate.timeline, _lag_faults(stream, estimate, scenes)
    shown, faults, findings = _proved_frames(stream, estimate, witness, scenes), [*late, *faults], [*doubts, *findings]
    if estimate.lag is None and not (faults or findings):
        is_still = scenes.is_play.sum() < timeline.fps
        reason = "the picture hardly moves" if is_still else "it seldom changes while the picture does"
        message = f"The {stream} stream's lag could not be measured: {reason}."
        findings.append(Finding("info", Code.TOO_LITTLE_SIGNAL, message))
    elif not faults:
        gaps = runs(~shown & ~unsound)
        objecting_s = sums_in(timeline.spread(witness.objects) & scenes.is_play, gaps) / timeline.fps
        for start, end in gaps[objecting_s >= timeline.options.longest_lapse_s].tolist():
            message = (
                f"The {stream} stream moves {span_text(start, end, timeline.fps)}, and does not match the picture."
            )
            findings.append(Finding("warning", Code.STREAM_UNMATCHED, message, start, end))
    stretches = [(*timeline.span(each.start, each.end), each.lag) for each in estimate.stretches]
    measures = estimate.lag, estimate.measured_share, stretches, estimate.windows()
    return StreamVerdict(stream, shown & ~unsound, *measures, faults, findings)


def _proved_frames(stream: str, estimate: LagEstimate, witness: Witness, scenes: Scenes) -> np.ndarray:
    """Blocks that agree at a tolerated lag, and short lapses between two of them."""
    timeline, options, lags = estimate.timeline, estimate.timeline.options, estimate.block_lags
    on_time = [lag for lag in np.unique(lags[np.isfinite(lags)]) if _is_on_time(stream, estimate, int(lag))]
    anchors = witness.agrees & np.isin(lags, on_time)
    gaps = runs(~anchors)
    before, after = (np.pad(lags, 1, constant_values=np.nan)[edge] for edge in (gaps[:, 0], gaps[:, 1] + 1))
    motion_s = timeline.means(~scenes.rests) * timeline.block_s
    objects = witness.objects | estimate.is_elsewhere | (np.isfinite(lags) & ~np.isin(lags, on_time))
    objections = sums_in(objects & (timeline.means(scenes.is_play) > 0), gaps)
    is_bridged = (np.abs(before - after) <= 1) & (sums_in(motion_s, gaps) < options.longest_lapse_s - 1e-6)
    is_bridged &= objections <= options.most_objections
    # What speaks against the stream may have begun inside the last block that agreed.
    broken = gaps + np.outer(objections > options.most_objections, (-1, 1))
    return timeline.spread(~flags_in(timeline.blocks, broken[~is_bridged]))


def _is_on_time(stream: str, estimate: LagEstimate, lag: int) -> bool:
    """Whether this lag is tolerated, and clearly better in its blocks than any that is not."""
    timeline = estimate.timeline
    is_tolerated, totals = timeline.tolerates(stream), estimate.support[estimate.block_lags == lag].sum(axis=0)
    own, options = lag - timeline.lags[0], timeline.options
    has_slipped = not all(is_tolerated[stretch.lag - timeline.lags[0]] for stretch in estimate.stretches)
    lead = totals[own] - totals[~is_tolerated].max(initial=0)
    return is_tolerated[own] and lead >= (options.unsteady_nats if has_slipped else options.clear_nats)


def _lag_faults(stream: str, estimate: LagEstimate, scenes: Scenes) -> tuple[list[Fault], list[Finding]]:
    """The proved lags outside the tolerance, and a finding for each that is only suspected."""
    timeline, options, usual = estimate.timeline, estimate.timeline.options, estimate.lag or 0
    earliest, latest = options.limits(stream, timeline.fps)
    allowed = f"The tolerance is {earliest:+} to {latest:+} frame{'' if latest == 1 else 's'}."
    faults, doubts = [], []
    for is_tolerated, group in groupby(estimate.stretches, key=lambda stretch: earliest <= stretch.lag <= latest):
        if is_tolerated:
            continue
        stretches = list(group)
        lag, start, end = max(stretches, key=lambda each: each.support).lag, stretches[0].start, stretches[-1].end
        seen, late = timeline.span(start, end), lag_text(lag, timeline.fps)
        where = span_text(*seen, timeline.fps)
        if not _is_proved_fault(stream, estimate, stretches, scenes):
            message = f"The {stream} stream may be {late} {where}. There is too little signal to be sure. {allowed}"
            doubts.append(Finding("warning", Code.TOO_LITTLE_SIGNAL, message, *seen))
        elif not earliest <= usual <= latest and estimate.is_steady:
            message = f"The {stream} stream is {lag_text(usual, timeline.fps)} throughout. {allowed}"
            return [Fault(Finding("error", Code.LAG_OUT_OF_TOLERANCE, message), 0, timeline.frames, usual)], []
        else:
            before, after = (estimate.support_for(stretches[at].lag) - estimate.fit for at in (0, -1))
            reach = _reach(start, end, before * estimate.showing, after * estimate.showing, timeline)
            seen_s, reach_s = ((last - first) / timeline.fps for first, last in (seen, reach))
            is_long = seen_s >= options.seen_slip_share * options.slip_s and reach_s >= options.slip_s
            severity: Severity = "error" if is_long else "warning"
            code, words = Code.LAG_SLIP, f"slips to {late} {where}."
            if estimate.drifts:
                first, last = (lag_text(estimate.stretches[at].lag, timeline.fps) for at in (0, -1))
                code, words = Code.LAG_DRIFT, f"drifts from {first} to {last}, and is out of tolerance {where}."
            faults.append(Fault(Finding(severity, code, f"The {stream} stream {words} {allowed}", *seen), *reach, lag))
    return faults, doubts


def _is_proved_fault(stream: str, estimate: LagEstimate, stretches: list[Stretch], scenes: Scenes) -> bool:
    """Whether these lags beat every tolerated one by more than chance does anywhere in so long a session.

    Only blocks in which the camera moves count. Before a still one, an animation that repeats matches at many lags.
    """
    timeline, options = estimate.timeline, estimate.timeline.options
    counted = flags_in(timeline.blocks, [(each.start, each.end) for each in stretches])
    counted &= timeline.means(~scenes.stands & ~scenes.shows_no_world) > 0
    if timeline.tolerates(stream)[(estimate.lag or 0) - timeline.lags[0]]:
        counted &= ~timeline.faint  # A codec holds a faint picture back for a while, which looks like a slip.
    totals = estimate.support[counted].sum(axis=0)
    lead = estimate.fit[counted].sum() - np.max(totals, where=timeline.tolerates(stream), initial=0)
    is_far = min(abs(each.lag) for each in stretches) > timeline.fps
    return bool(lead >= max(timeline.proving_nats, options.far_fault_nats if is_far else 0))


def wrong_stretches(witness: Witness, timeline: Timeline) -> list[tuple[Stretch, tuple[int, int]]]:
    """Return where the blocks that fail at every lag are too many for chance, and the frames that each may reach."""
    options = timeline.options
    nats = np.select(
        [witness.objects, witness.agrees], [options.failing_nats, -options.explained_nats], -options.undecided_nats
    )
    found = best_stretches(nats[:, None], np.zeros(1, int), options)
    return [
        (each, _reach(each.start, each.end, nats, nats, timeline))
        for each in found
        if each.support >= timeline.proving_nats
    ]


def suspect_stretches(nats: np.ndarray, timeline: Timeline) -> list[tuple[Stretch, tuple[int, int]]]:
    """Return where some lag in `nats` is likelier than none at all, and the frames that each may reach."""
    lags, found = timeline.lags - timeline.centre, []
    for each in best_stretches(nats, lags, replace(timeline.options, change_nats=0)):
        own = nats[:, each.lag - lags[0]]
        if each.end - each.start > 1:  # One block alone is put down to the tracker.
            found.append((each, _reach(each.start, each.end, own, own, timeline)))
    return found


def _reach(start: int, end: int, before: np.ndarray, after: np.ndarray, timeline: Timeline) -> tuple[int, int]:
    """The frames of these blocks, and of those beside them up to where enough has spoken against the fault."""
    earlier, later = (
        int(np.argmax(np.append(np.cumsum(nats), -np.inf) < -timeline.options.change_nats))
        for nats in (before[:start][::-1], after[end:])
    )
    return timeline.span(max(start - earlier - 1, 0), end + later + 1)  # It may begin and end in mid-block.
