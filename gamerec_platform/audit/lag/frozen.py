"""Find where a stream stands still while the picture moves."""

import numpy as np

from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.wording import span_text
from gamerec_platform.columns import runs
from gamerec_platform.findings import Code, Finding, Severity

# Shares of the slip limit for which the picture must move. A freeze is no less one because the player rested in it.
SURE_SHARE = 0.5
SUSPECT_SHARE = 0.25
PAUSED_SHARE = 0.9  # of a freeze that must lie in a pause to be excused by it
UNBROKEN_SHARE = 0.3  # of the slip limit, without a flicker, for a freeze to be sure: slow change looks like flickers
FLICKER_STEPS, STEADY_S = 3, 0.4  # a keyframe redraws frozen depth slightly differently, between steady stretches
NEARBY_STEPS = 3
SEAMLESS_RATIO = 2.0  # of the steps nearby


def judge_freezes(stream: str, stuck: np.ndarray, paused: np.ndarray, scene: Scene, slip_s: float) -> Judgement:
    """`stuck` marks the steps in which the stream repeats itself, and `paused` those in which the game does."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit = max(1, min(round(slip_s * fps), frames) - 2)  # n frames have n − 1 steps, and the rate may be rounded
    spans = _across_flickers(runs(stuck), min(STEADY_S * fps, SUSPECT_SHARE * limit))
    findings, suspect = [], False
    for start, end in spans[np.diff(spans)[:, 0] >= SUSPECT_SHARE * limit].tolist():
        moving = _most_in_a_row(scene.moving[start:end], limit) / limit
        if moving < SUSPECT_SHARE:
            continue
        where = span_text(start, end + 1, fps)
        if paused[start:end].mean() >= PAUSED_SHARE:
            message = f"The {stream} stream rests {where} and then carries on, as it does behind a map or a video."
            findings.append(Finding("info", Code.STREAM_PAUSED, message, start, end + 1))
            continue
        is_long = end - start >= limit
        suspect |= is_long
        is_sure = moving >= SURE_SHARE and np.diff(runs(stuck[start:end])).max() >= UNBROKEN_SHARE * limit
        severity: Severity = "error" if is_long and is_sure else "warning"
        message = f"The {stream} stream is frozen {where} while the picture moves."
        findings.append(Finding(severity, Code.STREAM_FROZEN, message, start, end + 1))
    return Judgement(findings, suspect)


def pauses(pose_steps: np.ndarray) -> np.ndarray:
    """The steps in which the camera rests and then goes on from where it was. A frozen pose ends in a jump."""
    sizes = np.stack([np.linalg.norm(pose_steps[:3], axis=0), np.linalg.norm(pose_steps[3:], axis=0)])
    paused = np.zeros(pose_steps.shape[1], bool)
    spans = runs((sizes == 0).all(axis=0))
    for start, end in spans[np.diff(spans)[:, 0] > NEARBY_STEPS]:
        nearby = np.hstack([sizes[:, max(0, start - NEARBY_STEPS) : start], sizes[:, end + 1 :][:, :NEARBY_STEPS]])
        usual = np.nan_to_num(nearby).max(axis=1, initial=0)
        paused[start:end] = (sizes[:, end] <= SEAMLESS_RATIO * usual).all()  # the last step is NaN: no way to tell
    return paused


def _across_flickers(spans: np.ndarray, steady_steps: float) -> np.ndarray:
    """The steady spans, joined where only a flicker parts them."""
    starts, ends = spans[np.diff(spans)[:, 0] >= steady_steps].T
    joined = np.flatnonzero(starts[1:] - ends[:-1] <= FLICKER_STEPS)
    return np.column_stack([np.delete(starts, joined + 1), np.delete(ends, joined)])


def _most_in_a_row(mask: np.ndarray, length: int) -> int:
    """The most true values among any `length` neighbours."""
    total = np.append(0, np.cumsum(mask))
    length = min(length, len(mask))
    return int((total[length:] - total[:-length]).max())
