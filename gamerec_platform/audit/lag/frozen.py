"""Find where a stream stands still while the picture moves."""

import numpy as np

from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.wording import span_text
from gamerec_platform.columns import runs
from gamerec_platform.findings import Finding, Severity

# Shares of the slip limit for which the picture must move. A freeze is no less one because the player rested in it.
SURE_SHARE = 0.5
SUSPECT_SHARE = 0.25
PAUSED_SHARE = 0.9  # of a freeze that must lie in a pause to be excused by it
SILENT_SHARE = 0.5  # of the picture's motion: more than this without any input is too much for cutscenes
NEARBY_STEPS = 3
SEAMLESS_RATIO = 2.0  # of the steps nearby


def judge_freezes(stream: str, stuck: np.ndarray, paused: np.ndarray, scene: Scene, slip_s: float) -> Judgement:
    """`stuck` marks the steps in which the stream repeats itself, and `paused` those in which the game does."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit = max(1, min(round(slip_s * fps), frames) - 2)  # n frames have n − 1 steps, and the rate may be rounded
    spans = runs(stuck)
    findings, suspect = [], False
    for start, end in spans[np.diff(spans)[:, 0] >= SUSPECT_SHARE * limit].tolist():
        moving = _most_in_a_row(scene.moving[start:end], limit) / limit
        if moving < SUSPECT_SHARE:
            continue
        where = span_text(start, end + 1, fps)
        if paused[start:end].mean() >= PAUSED_SHARE:
            message = f"The {stream} stream rests {where} and then carries on, as it does behind a map or a video."
            findings.append(Finding("info", "stream_paused", message, start, end + 1))
            continue
        is_long = end - start >= limit
        suspect |= is_long
        severity: Severity = "error" if is_long and moving >= SURE_SHARE else "warning"
        message = f"The {stream} stream is frozen {where} while the picture moves."
        findings.append(Finding(severity, "stream_frozen", message, start, end + 1))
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


def judge_silence(silent: np.ndarray, is_empty: bool, scene: Scene, slip_s: float) -> Judgement:
    """Input that does not change while the picture moves is a cutscene, unless that is most of the session."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit = min(round(slip_s * fps), frames - 1)
    spans = runs(silent)
    spans = spans[np.diff(spans)[:, 0] >= limit]
    unexplained = sum(int(scene.moving[start:end].sum()) for start, end in spans)
    if unexplained <= max(SURE_SHARE * limit, SILENT_SHARE * scene.moving.sum()):
        return Judgement()
    if is_empty:
        message = "The input stream records no key, button or mouse motion at all, while the picture moves."
        return Judgement([Finding("error", "stream_frozen", message)])
    message = (
        f"The input stream does not change during {unexplained / fps:.1f} s of the {scene.moving.sum() / fps:.1f} s "
        "in which the picture moves. Either those are cutscenes, or the logger stopped."
    )
    return Judgement([Finding("warning", "stream_frozen", message, int(spans[0, 0]), int(spans[-1, 1]))], True)


def _most_in_a_row(mask: np.ndarray, length: int) -> int:
    """The most true values among any `length` neighbours."""
    total = np.append(0, np.cumsum(mask))
    length = min(length, len(mask))
    return int((total[length:] - total[:-length]).max())
