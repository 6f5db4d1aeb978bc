"""Judge where a stream stands still while the picture moves: a freeze, a silence or a jump of its clock."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import runs
from gamerec_platform.model.findings import Code, Finding, Severity
from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.audit.lag.estimate import Judgement, StreamSync, span_text
from gamerec_platform.steps.audit.lag.signals import Scene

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


# Judge where the input does not change while the picture moves: a cutscene, a straight run, or a dead logger.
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


# Tell a short forward jump of an input log's clock from a logger that ran on after the video.
OVERRUN_S = 0.2
SURE_OVERRUN_S = 2.0  # a shorter silence is common in sound play, so the input must be seen to slip after it too
GAP_SHARE, GAP_SLACK_S = 0.7, 1.0  # a player may rest at the jump, and at the end of the log
MOVING_IN_GAP = 0.5


def find_jump(events: pa.Table, sync: StreamSync, picture: pa.Table, clock: Clock) -> Finding | None:
    """A jump leaves a silence in mid-play, the log that much too long, and no input on time after it."""
    times_s = np.sort(events["t_s"].to_numpy())
    if not times_s.size or (overrun_s := times_s[-1] - clock.edges_s[-1]) <= OVERRUN_S:
        return None
    measured = [window for window in sync.windows if window.lag_frames is not None]
    on_time = [window.start_frame for window in measured if window.lag_frames == measured[0].lag_frames]
    frames, gaps_s = clock.frame_at(times_s), np.diff(times_s)
    fits = (gaps_s >= GAP_SHARE * overrun_s) & (gaps_s <= overrun_s / GAP_SHARE + GAP_SLACK_S)
    places = np.flatnonzero(fits & (frames[:-1] >= max(on_time, default=0)) & (frames[:-1] < clock.frames - 1))
    moving = Scene.read(picture, clock.fps).moving
    for place in places[np.argsort(-gaps_s[places])]:
        start = int(frames[place]) + 1
        slips = any((finding.end_frame or 0) > start and finding.severity != "info" for finding in sync.findings)
        if (slips or overrun_s >= SURE_OVERRUN_S) and moving[
            start : max(frames[place + 1], start + 1)
        ].mean() >= MOVING_IN_GAP:
            message = (
                f"The input's clock seems to jump ahead by {gaps_s[place]:.1f} s at {times_s[place]:.1f} s: the log is "
                f"silent there while the picture moves, and ends {overrun_s:.1f} s after the video. The rest is null."
            )
            return Finding("warning", Code.CLOCK_JUMP, message, start, clock.frames)
    return None
