"""Judge where a stream stands still while the picture moves: a freeze, a silence or a jump of its clock."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import DEAD_ZONE, column, runs
from gamerec_platform.model.findings import Code, Finding, Severity
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.estimate import Fault, Judgement, Window, span_text
from gamerec_platform.steps.audit.lag.signals import Scene, list_lengths


def judge_freezes(stream: str, stuck: np.ndarray, paused: np.ndarray, scene: Scene, slip_s: float) -> Judgement:
    """`stuck` marks the steps in which the stream repeats itself, and `paused` those in which the game does."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit = max(1, min(round(slip_s * fps), frames) - 2)  # n frames have n − 1 steps, and the rate may be rounded
    spans = _across_flickers(runs(stuck), min(tuning.STEADY_S, tuning.SOME * slip_s) * fps)
    faults, findings, suspect = [], [], False
    for start, end in spans[np.diff(spans)[:, 0] >= tuning.SOME * limit].tolist():
        moving = _most_in_a_row(scene.moving[start:end], limit) / limit
        if moving < tuning.SOME:
            continue
        where = span_text(start, end + 1, fps)
        if paused[start:end].mean() >= tuning.NEARLY_ALL:
            message = f"The {stream} stream rests {where} and then carries on, as it does behind a map or a video."
            findings.append(Finding("info", Code.STREAM_PAUSED, message, start, end + 1))
            continue
        is_long = end - start >= limit
        suspect |= is_long
        is_sure = moving >= tuning.HALF and np.diff(runs(stuck[start:end])).max() >= tuning.SOME * limit
        severity: Severity = "error" if is_long and is_sure else "warning"
        message = (
            f"The {stream} stream is frozen {where} while the {'camera' if stream == 'video' else 'picture'} moves."
        )
        faults.append(Fault(Finding(severity, Code.STREAM_FROZEN, message, start, end + 1), start, end + 1))
    return Judgement(faults, findings, suspect)


def pauses(pose_steps: np.ndarray) -> np.ndarray:
    """The steps in which the camera rests and then goes on from where it was. A frozen pose ends in a jump."""
    sizes = np.stack([np.linalg.norm(pose_steps[:3], axis=0), np.linalg.norm(pose_steps[3:], axis=0)])
    paused = np.zeros(pose_steps.shape[1], bool)
    spans = runs((sizes == 0).all(axis=0))
    for start, end in spans[np.diff(spans)[:, 0] > tuning.FLICKER_STEPS]:
        nearby = np.hstack(
            [sizes[:, max(0, start - tuning.FLICKER_STEPS) : start], sizes[:, end + 1 :][:, : tuning.FLICKER_STEPS]]
        )
        usual = np.nan_to_num(nearby).max(axis=1, initial=0)
        paused[start:end] = (
            sizes[:, end] <= tuning.SEAMLESS_RATIO * usual
        ).all()  # the last step is NaN: no way to tell
    return paused


def _across_flickers(spans: np.ndarray, steady_steps: float) -> np.ndarray:
    """The steady spans, joined where only a flicker parts them."""
    starts, ends = spans[np.diff(spans)[:, 0] >= steady_steps].T
    joined = np.flatnonzero(starts[1:] - ends[:-1] <= tuning.FLICKER_STEPS)
    return np.column_stack([np.delete(starts, joined + 1), np.delete(ends, joined)])


def _most_in_a_row(mask: np.ndarray, length: int) -> int:
    """The most true values among any `length` neighbours."""
    total = np.append(0, np.cumsum(mask))
    length = min(length, len(mask))
    return int((total[length:] - total[:-length]).max())


def judge_absence(stream: str, absent: np.ndarray, scene: Scene, slip_s: float) -> Judgement:
    """What is not there was not measured."""
    limit = min(slip_s * scene.timeline.fps, scene.timeline.frames / 2)
    findings = [
        Finding(
            "warning",
            Code.POSE_GAP,
            f"The {stream} stream is absent {span_text(start, end, scene.timeline.fps)}.",
            start,
            end,
        )
        for start, end in runs(absent).tolist()
        if scene.moving[start:end].sum() >= limit
    ]
    return Judgement([], findings, bool(findings))


def judge_input(rows: pa.Table, scene: Scene, slip_s: float) -> list[Judgement]:
    frames = scene.timeline.frames
    mouse = np.stack([column(rows, name, frames) for name in ("mouse_dx", "mouse_dy")])
    resting = ~np.nan_to_num(mouse).any(axis=0)
    stuck = (np.diff(mouse, axis=1, append=np.nan) == 0).all(axis=0) & ~resting
    held = sum(list_lengths(rows, name, frames) for name in ("keys", "buttons", "pad_buttons"))
    pad = np.stack([column(rows, name, frames) for name in PAD_AXES])
    is_logged, pad = np.isfinite(mouse).all(axis=0) | np.isfinite(pad).any(axis=0), np.nan_to_num(pad)
    silent = resting & ~np.diff(np.vstack([held, pad]), prepend=0).any(axis=0) & is_logged
    held += (np.abs(pad) > DEAD_ZONE).sum(axis=0)
    tapped = sum(list_lengths(rows, f"{name}_down", frames) for name in ("keys", "buttons", "pad_buttons"))
    return [
        judge_freezes("input", stuck, np.zeros_like(stuck), scene, slip_s),
        judge_silence(silent, np.asarray(held) > 0, bool(resting.all() and not np.any(held + tapped)), scene, slip_s),
        _judge_positions(np.nan_to_num(mouse), scene.timeline.fps),
    ]


def _judge_positions(mouse: np.ndarray, fps: float) -> Judgement:
    """An offset leaves the changes of speed as they were, so it would match."""
    steps = np.abs(np.diff(mouse))
    usual = np.percentile(steps[steps > 0], 90) if steps.any() else np.inf
    spans = runs(np.abs(mouse).max(axis=0) > tuning.POSITIONS_RATIO * usual)
    message = "The mouse's values {} are far beyond any motion. They look like positions, as a remote desktop gives."
    return Judgement(
        [
            Fault(
                Finding("warning", Code.IMPOSSIBLE_NUMBER, message.format(span_text(start, end, fps)), start, end),
                start,
                end,
            )
            for start, end in spans[np.diff(spans)[:, 0] >= tuning.BLOCK_S * fps].tolist()
        ]
    )


# Judge where the input does not change while the picture moves: a cutscene, a straight run, or a dead logger.


def judge_silence(silent: np.ndarray, holding: np.ndarray, is_empty: bool, scene: Scene, slip_s: float) -> Judgement:
    """`silent` marks the steps without a change of input, and `holding` those with a key or button down."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit, all_motion = min(round(slip_s * fps), frames - 1) - 2, scene.moving.sum()  # a step is lost at either end
    spans = runs(silent)
    spans = spans[np.diff(spans)[:, 0] >= limit]
    motion = np.diff(np.append(0, np.cumsum(scene.moving))[spans])[:, 0]
    if motion.sum() <= (noticeable := tuning.HALF * max(limit, 0)):
        return Judgement()
    if is_empty:
        message = (
            "The input stream records no key, button or mouse motion at all, while the picture moves. The game may "
            "have been played with a gamepad that was not logged. Its input is null."
        )
        return Judgement([], [Finding("warning", Code.INPUT_UNREAD, message, 0, frames)], is_in_doubt=True)
    findings = [_silence(start, end, holding[start], fps) for start, end in spans[motion > noticeable].tolist()]
    with_keys = motion[holding[spans[:, 0]]].sum()
    if blocks := bool(
        motion.sum() > tuning.HALF * all_motion or with_keys > max(noticeable, tuning.FAULTY_SHARE * all_motion)
    ):
        message = (
            f"The input stream does not change during {motion.sum() / fps:.1f} s of the {all_motion / fps:.1f} s "
            "in which the picture moves. The logger may have stopped."
        )
        findings.append(Finding("warning", Code.STREAM_FROZEN, message, int(spans[0, 0]), int(spans[-1, 1])))
    return Judgement([], findings, blocks)


def _silence(start: int, end: int, is_holding: bool, fps: float) -> Finding:
    message = (
        f"The input stream does not change {span_text(start, end, fps)} while the picture moves. "
        f"Either that is {'steady play' if is_holding else 'a cutscene'}, or the logger stopped."
    )
    return Finding("info", Code.INPUT_SILENT, message, start, end)


# Tell a short forward jump of an input log's clock from a logger that ran on after the video.


def find_jump(
    events: pa.Table, windows: list[Window], findings: list[Finding], picture: pa.Table, clock: Clock
) -> Finding | None:
    """A jump leaves a silence in mid-play, the log that much too long, and no input on time after it."""
    times_s = np.sort(events["t_s"].to_numpy())
    if not times_s.size or (overrun_s := times_s[-1] - clock.edges_s[-1]) <= tuning.OVERRUN_S:
        return None
    measured = [window for window in windows if window.lag_frames is not None]
    on_time = [window.start_frame for window in measured if window.lag_frames == measured[0].lag_frames]
    frames, gaps_s = clock.frame_at(times_s), np.diff(times_s)
    fits = (gaps_s >= tuning.MOST * overrun_s) & (gaps_s <= overrun_s / tuning.MOST + tuning.GAP_SLACK_S)
    places = np.flatnonzero(fits & (frames[:-1] >= max(on_time, default=0)) & (frames[:-1] < clock.frames - 1))
    moving = Scene.read(picture, clock.fps).moving
    for place in places[np.argsort(-gaps_s[places])]:
        start = int(frames[place]) + 1
        slips = any((finding.end_frame or 0) > start and finding.severity != "info" for finding in findings)
        if (slips or overrun_s >= tuning.SURE_OVERRUN_S) and moving[
            start : max(frames[place + 1], start + 1)
        ].mean() >= tuning.HALF:
            message = (
                f"The input's clock seems to jump ahead by {gaps_s[place]:.1f} s at {times_s[place]:.1f} s: the log is "
                f"silent there while the picture moves, and ends {overrun_s:.1f} s after the video. The rest is null."
            )
            return Finding("warning", Code.CLOCK_JUMP, message, start, clock.frames)
    return None
