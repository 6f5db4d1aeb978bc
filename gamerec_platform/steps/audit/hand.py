"""Hold the input against the camera's motion. It is held to the same proof with a pose and without one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import INPUT_COLUMNS, flags_in, runs, sums_in
from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.steps.audit.lag.estimate import LagEstimate, search
from gamerec_platform.steps.audit.lag.response import (
    key_channels,
    key_speeds,
    mouse_speeds,
    stick_speeds,
    turn_channels,
)
from gamerec_platform.steps.audit.lag.scoring import Scores, is_jerky, score_channels
from gamerec_platform.steps.audit.lag.signals import Motion, PictureMotion, Speed, Timeline
from gamerec_platform.steps.audit.proof import Witness, stream_verdict
from gamerec_platform.steps.audit.rows import mouse_faults
from gamerec_platform.steps.audit.verdicts import Fault, StreamVerdict, span_text
from gamerec_platform.steps.scenes.control import silent_frames
from gamerec_platform.steps.scenes.marks import Scenes


def input_verdict(
    rows: pa.Table, views: list[Motion], picture: PictureMotion, scenes: Scenes, cuts: np.ndarray
) -> StreamVerdict:
    timeline = picture.timeline
    mouse, stick, keys = (speeds(rows, timeline) for speeds in (mouse_speeds, stick_speeds, key_speeds))

    def turns(at: Timeline, axes: list[Speed] = mouse) -> Scores:
        return score_channels([*turn_channels(axes, views, at, True), *turn_channels(stick, views, at, False)], at)

    def presses(at: Timeline) -> Scores:
        return score_channels(key_channels(keys, views, at), at)

    # Keys are never mixed with the mouse: a character may answer them much later than the camera answers it.
    found = aimed = search(turns, views, mouse + stick, timeline)
    swapped = _if_stronger(LagEstimate.of(turns(timeline, mouse[::-1]), timeline), aimed)
    pressed = search(presses, views, keys if aimed.explains_little else [], aimed.timeline)
    if aimed.explains_little:
        found = max(aimed, pressed, key=lambda each: (each.strength, each.lively.sum()))
    witness = Witness.of(found, views, picture)
    if found is aimed and pressed.lag is not None:  # While the mouse rests, keys that keep their own lag vouch for it.
        keeps_time = pressed.showing & (np.abs(pressed.block_lags - pressed.lag) <= 1)
        witness = replace(witness, agrees=witness.agrees | (keeps_time & ~witness.objects))

    faults, findings = list(mouse_faults(rows, picture)), []
    if swapped:
        found, message = (
            swapped,
            f"The mouse's two axes are swapped, and match the camera once swapped back.{TO_MEND}swap dx and dy.",
        )
        faults.append(Fault(Finding("error", Code.STREAM_UNMATCHED, message), 0, timeline.frames, cause="mouse_axes"))
    elif found.lag is None and _is_foreign(found, mouse[:1] + stick[:1], views[-1], picture):
        message = "The hand moves and the camera turns, and they agree at no lag. The input is another recording's."
        faults.append(Fault(Finding("error", Code.STREAM_UNMATCHED, message), 0, timeline.frames))

    if mouse or stick or keys:
        words = "The input does not explain the camera {}. That may be a cutscene, a death, or a logger that stopped."
        spans = runs(scenes.is_uncontrolled)
        for start, end in spans[np.diff(spans)[:, 0] >= timeline.fps].tolist():
            findings.append(
                Finding("info", Code.INPUT_SILENT, words.format(span_text(start, end, timeline.fps)), start, end)
            )
    elif scenes.is_uncontrolled.any():
        message = (
            "The input stream records no key, button or mouse motion at all, while the picture moves. The game may "
            "have been played with a gamepad that was not logged. Its input is null."
        )
        findings.append(Finding("warning", Code.INPUT_UNREAD, message, 0, timeline.frames))
    is_absent = np.all([np.asarray(pc.is_null(rows[name])) for name in INPUT_COLUMNS], axis=0)
    verdict = stream_verdict("input", found, witness, scenes, scenes.is_uncontrolled | is_absent, faults, findings)
    # Where a proof ends in a silence, the logger may have stopped as that silence began.
    silences = runs(silent_frames(rows))
    is_open = sums_in(~verdict.shown & ~scenes.shows_no_world, silences) > 0
    is_steered = _in_steered_shots(found, cuts) | _in_steered_shots(pressed, cuts)
    return replace(verdict, shown=verdict.shown & is_steered & ~flags_in(timeline.frames, silences[is_open]))


def _if_stronger(rival: LagEstimate, estimate: LagEstimate) -> LagEstimate | None:
    least = max(rival.timeline.options.beyond_coincidence_nats, 2 * estimate.strength)
    return rival if rival.strength > least else None


def _in_steered_shots(estimate: LagEstimate, cuts: np.ndarray) -> np.ndarray:
    """A game may take the camera away at any cut, so each shot needs more evidence of its own than chance gives."""
    timeline, shots = estimate.timeline, np.cumsum(cuts)
    nats = np.bincount(shots, timeline.spread(estimate.fit)) / timeline.block
    return nats[shots] >= timeline.options.clear_nats


def _is_foreign(found: LagEstimate, turns: list[Speed], view: Motion, picture: PictureMotion) -> bool:
    """Only where both keep changing through most of the motion, since a mouse may move nothing but a cursor."""
    timeline, options, needed_s = picture.timeline, picture.timeline.options, picture.timeline.options.slip_s
    both = is_jerky(view.turn_left, timeline) & np.any([is_jerky(turn, timeline) for turn in turns], axis=0)
    if view is picture.motion:  # The picture is a weaker witness than a pose, so it must fail for twice as long.
        both, needed_s = both & picture.is_clear & (not found.may_match), 2 * needed_s
    return both.sum() >= max(needed_s / timeline.block_s, options.foreign_share * timeline.means(picture.moving).sum())
