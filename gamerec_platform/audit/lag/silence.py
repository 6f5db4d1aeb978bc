"""Judge where the input does not change while the picture moves: a cutscene, a straight run, or a dead logger."""

import numpy as np

from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.wording import span_text
from gamerec_platform.columns import runs
from gamerec_platform.findings import Code, Finding

MOVING_SHARE = 0.5  # of the slip limit: with less motion than this, nothing needs explaining
# Shares of the picture's motion that may pass without a change of input.
SILENT_SHARE = 0.5  # more is too much for cutscenes
HELD_SHARE = 0.15  # with a key down: whoever holds one seldom leaves the mouse quite still


def judge_silence(silent: np.ndarray, holding: np.ndarray, is_empty: bool, scene: Scene, slip_s: float) -> Judgement:
    """`silent` marks the steps without a change of input, and `holding` those with a key or button down."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit, all_motion = min(round(slip_s * fps), frames - 1) - 2, scene.moving.sum()  # a step is lost at either end
    spans = runs(silent)
    spans = spans[np.diff(spans)[:, 0] >= limit]
    motion = np.diff(np.append(0, np.cumsum(scene.moving))[spans])[:, 0]
    if motion.sum() <= (noticeable := MOVING_SHARE * max(limit, 0)):
        return Judgement()
    if is_empty:
        message = (
            "The input stream records no key, button or mouse motion at all, while the picture moves. The game may "
            "have been played with a gamepad, which is not read. Its input is null."
        )
        return Judgement([Finding("warning", Code.INPUT_UNREAD, message, 0, frames)])
    findings = [_silence(start, end, holding[start], fps) for start, end in spans[motion > noticeable].tolist()]
    with_keys = motion[holding[spans[:, 0]]].sum()
    if blocks := bool(motion.sum() > SILENT_SHARE * all_motion or with_keys > max(noticeable, HELD_SHARE * all_motion)):
        message = (
            f"The input stream does not change during {motion.sum() / fps:.1f} s of the {all_motion / fps:.1f} s "
            "in which the picture moves. The logger may have stopped."
        )
        findings.append(Finding("warning", Code.STREAM_FROZEN, message, int(spans[0, 0]), int(spans[-1, 1])))
    return Judgement(findings, blocks)


def _silence(start: int, end: int, is_holding: bool, fps: float) -> Finding:
    message = (
        f"The input stream does not change {span_text(start, end, fps)} while the picture moves. "
        f"Either that is {'steady play' if is_holding else 'a cutscene'}, or the logger stopped."
    )
    return Finding("info", Code.INPUT_SILENT, message, start, end)
