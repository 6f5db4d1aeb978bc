"""A session's verdict is a summary of its streams' spans."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamerec_platform.model.columns import flags_in, runs, shifted
from gamerec_platform.model.findings import DOUBTS, MAX_FINDINGS_A_KIND, TO_MEND, Code, Finding, has_error
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import KEPT
from gamerec_platform.steps.audit.lag.signals import PictureMotion, Timeline
from gamerec_platform.steps.audit.measurement import Delivered, Measured, measure
from gamerec_platform.steps.audit.mending import Mended, Mender
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.rows import clock_jump
from gamerec_platform.steps.audit.verdicts import Fault, StreamVerdict


@dataclass(frozen=True)
class Judged:
    status: str
    findings: list[Finding]
    mended: Mended
    is_aligned: np.ndarray
    is_proved: np.ndarray
    untrusted_from: int | None  # From this frame on, the input log is not what the player did.


def judge(
    delivered: Delivered,
    options: Options,
    findings: Sequence[Finding] = (),
    repair: bool = False,
    salvage: bool = False,
    quick: bool = False,
) -> Judged:
    """`findings` are those of the files and the logs."""

    def measure_with(repair: Repair) -> Measured:
        return summed_up(measure(delivered, options, repair), delivered, options, repair)

    mended = Mended(measure_with(Repair()))
    is_mendable = not quick and not has_error(findings)  # A quick audit cannot know that a lag is constant.
    if repair and is_mendable:
        mended = Mender(delivered, options, measure_with, salvage).mend(mended.measured)
    measured, lengths_s = mended.measured, np.diff(delivered.clock.edges_s)
    verdicts, untrusted = list(measured.streams.values()), _untrusted_input(mended, delivered, options, findings)
    measures = [*(finding for each in verdicts for finding in each.all_findings), *filter(None, [untrusted])]
    findings = [*findings, *mended.findings, *measured.findings, *few(dict.fromkeys(measures))]

    doubts = [finding for finding in findings if finding.code in DOUBTS and finding.severity == "warning"]
    is_aligned = np.all([each.is_aligned for each in verdicts], axis=0)
    is_proved = is_aligned & np.all([each.shown for each in verdicts], axis=0) & ~measured.scenes.shows_no_world
    is_proved &= ~flags_in(len(is_proved), [(each.start_frame or 0, len(is_proved)) for each in doubts])
    is_proved &= bool(delivered.streams) and not quick

    status, reason, aligned_s = "certified", None, float(lengths_s @ is_aligned)
    if errors := {finding.code for finding in findings if finding.severity == "error"}:
        status = "unreadable" if errors == {Code.UNREADABLE} else "withheld"
    elif quick:
        status, reason = "unverified", (Code.QUICK_AUDIT, "Not certified: a quick audit can miss a short slip.")
    elif words := _shortfall(measured, is_proved, doubts, options):
        status, reason = "unverified", (Code.NOT_VERIFIED, f"Not certified: {words}.")
    is_sound_elsewhere = is_mendable and aligned_s >= options.slip_s and is_proved.any()
    if salvage and is_sound_elsewhere and (status == "withheld" or mended.repair.stretches):
        message = f"Only its aligned spans are kept: {aligned_s:.1f} s of {lengths_s.sum():.1f} s."
        status, reason = "partial", (Code.SALVAGED, message)
    findings += [Finding("warning", *reason)] if reason else []
    return Judged(
        status, findings, mended, is_aligned, is_proved & (status in KEPT), untrusted.start_frame if untrusted else None
    )


def summed_up(measured: Measured, delivered: Delivered, options: Options, repair: Repair) -> Measured:
    """With the decoder's damage, and with short faults made errors where those of all streams add up."""
    verdicts, edges_s = dict(measured.streams), delivered.clock.edges_s
    for stream in verdicts.keys() & delivered.damaged.keys():
        damaged = shifted(delivered.damaged[stream], repair.lags(stream, len(edges_s) - 1)) == 1
        verdicts[stream] = replace(
            verdicts[stream], faults=[*verdicts[stream].faults, *_damage(stream, damaged, edges_s)]
        )
    seen = flags_in(len(edges_s) - 1, [fault.seen for verdict in verdicts.values() for fault in verdict.faults])
    so_far_s = np.append(0, np.cumsum(seen * np.diff(edges_s)))
    ahead = np.searchsorted(edges_s, edges_s + max(options.faults_within_s, options.slip_s), side="right") - 1
    adds_up = (so_far_s[ahead] - so_far_s).max() >= options.slip_s - 1e-6
    adds_up |= so_far_s[-1] >= options.faulty_share * edges_s[-1]

    def weighed(fault: Fault) -> Fault:
        if fault.finding.severity == "error" or not adds_up:
            return fault
        cause, *fix = fault.finding.message.partition(TO_MEND)
        message = f"{cause} In all, {so_far_s[-1]:.1f} s of the session are faulty.{''.join(fix)}"
        return replace(fault, finding=replace(fault.finding, severity="error", message=message))

    for name, each in verdicts.items():
        has_rows = np.isfinite(shifted(each.shown, repair.lags(name, len(each.shown))))
        counted = each.is_aligned & verdicts["video"].is_aligned & has_rows
        is_measured = _share_of_play(each.shown, measured, counted) >= options.certified_share
        verdicts[name] = replace(each, faults=list(map(weighed, each.faults)), is_measured=is_measured)
    return replace(measured, streams=verdicts)


def _damage(stream: str, damaged: np.ndarray, edges_s: np.ndarray) -> Iterator[Fault]:
    for start, end in runs(damaged).tolist():
        message = (
            f"The {'picture' if stream == 'video' else stream} is damaged from {edges_s[start]:.1f} s to "
            f"{edges_s[end]:.1f} s: the decoder concealed or lost frames there."
        )
        yield Fault(Finding("warning", Code.DECODE_ERRORS, message, start, end), start, end)


def _share_of_play(is_proved: np.ndarray, measured: Measured, counted: np.ndarray | bool = True) -> float:
    """Zooms and cutscenes are no play. But no logger may excuse itself: its silence counts if it outlasts the play."""
    scenes = measured.scenes
    moves = (scenes.is_play | scenes.is_uncontrolled) & scenes.is_seen & counted
    if measured.zoomed is not None:
        moves &= measured.zoomed == 0
    is_excused = scenes.is_uncontrolled & ~scenes.holds  # A key that stays down is no cutscene.
    play = moves & ~is_excused if 2 * (moves & is_excused).sum() <= moves.sum() else moves
    return (is_proved & play).sum() / max(play.sum(), 1)


def _shortfall(measured: Measured, is_proved: np.ndarray, doubts: list[Finding], options: Options) -> str | None:
    """Why a session without an error is not certified, if it is not."""
    verdicts: list[StreamVerdict] = [each for each in measured.streams.values() if each.stream != "video"]
    if doubts:
        return "; ".join(sorted({DOUBTS[finding.code] for finding in doubts}))
    if not verdicts:
        return "it has no depth, pose or input to hold against the picture"
    if unmeasured := [each.stream for each in verdicts if each.lag_frames is None]:
        return f"there is too little signal to measure the lag of {' or '.join(unmeasured)}"
    if (share := _share_of_play(is_proved, measured)) < options.certified_share:
        weakest = min(verdicts, key=lambda each: (each.shown & each.is_aligned).sum())
        return f"only {share:.0%} of its play is proved, and the {weakest.stream} stream proves least"
    return None


def _untrusted_input(
    mended: Mended, delivered: Delivered, options: Options, known: Sequence[Finding]
) -> Finding | None:
    """Return the finding at which the input log stops being what the player did, or None."""
    verdict, clock = mended.measured.streams.get("input"), delivered.clock
    if verdict is None or clock.frames < 2:
        return None
    unread = next((finding for finding in verdict.findings if finding.code == Code.INPUT_UNREAD), None)
    if unread or any(each.code == Code.CLOCK_JUMP for each in known) or mended.repair.lags("input", clock.frames).any():
        return unread
    picture = PictureMotion.read(delivered.evidence["picture"], Timeline(clock.frames, clock.fps, options))
    return clock_jump(delivered.input_times_s, verdict, picture, clock)


def few(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Of each kind: `sync_spans` has every span, and a folder of images may share one fault."""
    counts = Counter[tuple[str, str]]()
    for finding in findings:
        counts[finding.code, finding.severity] += 1
        if counts[finding.code, finding.severity] <= MAX_FINDINGS_A_KIND:
            yield finding
