"""Hold each frame's own rows against the picture: standstills, leaps, blank maps and impossible values."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column, flags_in, largest_around, pose_steps, runs, sums_in
from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.model.recording import Clock
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.signals import PictureMotion, Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.verdicts import Fault, StreamVerdict, span_text


def standstills(stuck: np.ndarray, moving: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The runs of steps in which a stream repeats itself while the others move."""
    options, spans = timeline.options, runs(stuck)
    starts, ends = spans[np.diff(spans)[:, 0] >= options.shortest_freeze_s * timeline.fps].T
    joined = np.flatnonzero(starts[1:] - ends[:-1] <= options.flicker_steps)
    spans = np.column_stack([np.delete(starts, joined + 1), np.delete(ends, joined)])
    # A long standstill may hold a rest of the player's, so it is judged by no more than `slip_s` of motion.
    lengths = np.minimum(np.diff(spans)[:, 0], options.slip_s * timeline.fps)
    return spans[sums_in(moving, spans) >= options.frozen_share * lengths]


def frozen(stream: str, spans: np.ndarray, timeline: Timeline) -> list[Fault]:
    """Those that are long enough for chance not to explain them."""
    spans = spans[np.diff(spans)[:, 0] / timeline.block * timeline.options.failing_nats >= timeline.proving_nats]
    words = f"The {stream} stream is frozen {{}} while the {'camera' if stream == 'video' else 'picture'} moves."
    return [_fault(Code.STREAM_FROZEN, words, start, end + 1, timeline) for start, end in spans.tolist()]


def _fault(code: Code, words: str, start: int, end: int, timeline: Timeline, cause: str | None = None) -> Fault:
    message = words.format(span_text(start, end, timeline.fps))
    return Fault(Finding("warning", code, message, start, end), start, end, cause=cause)


def _step_sizes(poses: np.ndarray) -> np.ndarray:
    """Return how far the camera travels, and how far it turns, from each frame to the next, as (2, frames)."""
    steps = pose_steps(poses)
    turn = np.hypot(steps[3] * np.cos(np.radians(poses[:, 4])), steps[4])
    return np.stack([np.linalg.norm(steps[:3], axis=0), turn])


def goes_on_seamlessly(spans: np.ndarray, poses: np.ndarray, picture: PictureMotion) -> np.ndarray:
    """Whether the pose carries on from where it stood, or leaps as the picture does. A frozen one leaps alone."""
    options, sizes = picture.timeline.options, _step_sizes(poses)
    usual = np.array([largest_around(size, options.flicker_steps) for size in np.nan_to_num(sizes)])
    starts, ends = spans.T
    is_small = sizes[:, ends] <= options.leap_ratio * np.maximum(usual[:, starts], usual[:, ends])
    return is_small.all(axis=0) | picture.jumps[ends]


def through_standstills(span: tuple[int, int], poses: np.ndarray) -> tuple[int, int]:
    """A fault in which the position or the rotation stands still may reach as far as that standstill does."""
    (start, end), moves = span, np.nan_to_num(pose_steps(poses)) != 0
    for part in (moves[:3], moves[3:]):
        still = runs(~part.any(axis=0))
        overlaps = np.minimum(still[:, 1], span[1]) - np.maximum(still[:, 0], span[0])
        for first, last in still[2 * overlaps > span[1] - span[0]].tolist():
            start, end = min(start, first), max(end, min(last + 1, len(poses)))
    return start, end


def _least_leaps(travel: np.ndarray, options: Options) -> tuple[float, float]:
    """Return the shortest step and the smallest turn that can be a leap."""
    brisk = np.quantile(travel[travel > 0], 0.9) if travel.any() else 0
    return options.leap_ratio * brisk, options.leap_deg


def spikes(poses: np.ndarray, options: Options) -> np.ndarray:
    """Flag each frame at which one of the pose's six numbers leaves its course, and comes straight back."""
    found = np.zeros(len(poses), bool)
    for axis, least in enumerate(np.repeat(_least_leaps(np.nan_to_num(_step_sizes(poses)[0]), options), 3)):
        steps = np.diff(poses[:, axis], prepend=np.nan)
        if axis >= 3:
            steps = (steps + 180) % 360 - 180
        before, away, back, after = (np.roll(steps, shift) for shift in (1, 0, -1, -2))
        course, unrest = (before + after) / 2, np.abs(before - after)
        is_far = np.abs(away - course) > np.maximum(least, options.leap_ratio * unrest)
        found |= is_far & (away * back < 0) & (2 * np.abs(away + back - 2 * course) < np.abs(away - course))
    return found


def unseen_leaps(poses: np.ndarray, picture: PictureMotion) -> np.ndarray:
    """Flag the steps in which the pose leaps while the picture goes on as before."""
    options, (travel, turn) = picture.timeline.options, np.nan_to_num(_step_sizes(poses))

    def sides(values: np.ndarray) -> list[np.ndarray]:
        """A pose that is out for one frame leaps twice, so the step next to a leap says nothing of the usual size."""
        return [np.maximum(np.roll(values, 2 * way), np.roll(values, 3 * way)) for way in (1, -1)]

    least_travel, least_turn = _least_leaps(travel, options)
    teleports = travel > np.maximum(options.leap_ratio * np.max(sides(travel), axis=0), least_travel)
    snaps = turn > np.maximum(options.leap_ratio * np.max([*sides(turn), picture.speed], axis=0), least_turn)
    is_smooth = picture.change < tuning.JUMP_RATIO * np.min(sides(picture.change), axis=0) + tuning.STILL_CHANGE
    is_unseen = is_smooth | (picture.coherence >= options.followed_share)
    return (teleports | snaps) & is_unseen & np.isfinite(picture.speed)


def leap_faults(leaps: np.ndarray, is_spike: np.ndarray, poses: np.ndarray, timeline: Timeline) -> Iterator[Fault]:
    """Where the pose leaps away and soon back, all between is wrong. A lone leap may be a turn that was not tracked."""
    spans = runs(is_spike).tolist()
    found = np.flatnonzero(leaps & ~is_spike & ~np.roll(is_spike, -1))
    steps = np.nan_to_num(pose_steps(poses))[:, found]
    left = steps[:, :-1] + steps[:, 1:]
    left[3:] = (left[3:] + 180) % 360 - 180
    is_paired = np.linalg.norm(left, axis=0) < np.linalg.norm(steps[:, :-1], axis=0) / 2
    is_paired &= np.diff(found) < timeline.options.slip_s * timeline.fps
    for place in np.argsort(np.diff(found), kind="stable"):
        if is_paired[place]:  # The briefest excursions come first, and each leap belongs to one.
            spans.append((found[place : place + 2] + 1).tolist())
            is_paired[max(place - 1, 0) : place + 2] = False
    words = "The pose leaps away {} and then back, while the picture goes smoothly on."
    words += f"{TO_MEND}log only the camera that draws the picture."
    for start, end in sorted(spans):
        yield _fault(Code.GEOMETRY_WRONG, words, start, end, timeline, "pose_leap")


def of_unknown_lens(
    cuts: np.ndarray, zoomed: np.ndarray, explained: np.ndarray, unzoomed: np.ndarray, timeline: Timeline
) -> np.ndarray:
    """The frames after a cut and around a zoom, up to the nearest ones that show the declared lens again."""
    frames, briefly = timeline.frames, round(timeline.options.new_shot_s * timeline.fps)

    def widened(spans: np.ndarray, known: np.ndarray, before: int, after: int) -> np.ndarray:
        (starts, ends), known = spans.T, np.concatenate([[-1], np.sort(known, axis=None), [frames]])
        first, last = known[np.searchsorted(known, starts) - 1] + 1, known[np.searchsorted(known, ends)]
        return flags_in(frames, np.column_stack([np.maximum(first, starts - before), np.minimum(last, ends + after)]))

    zooms = runs(zoomed)
    is_held = np.diff(zooms)[:, 0] > timeline.block  # A scope that is held may stay until the camera turns without it.
    passing = np.vstack([zooms[~is_held], np.repeat(np.flatnonzero(cuts), 2).reshape(-1, 2)])
    return widened(passing, explained, 0, briefly) | widened(zooms[is_held], unzoomed, frames, frames)


def blank_faults(is_blank: np.ndarray, picture: PictureMotion) -> Iterator[Fault]:
    """Depth maps that are blank for a moment, under a picture that goes on. Longer runs may look at the sky."""
    timeline, spans = picture.timeline, runs(is_blank)
    inner = spans[(spans[:, 0] > 0) & (np.diff(spans)[:, 0] < timeline.block)]
    words = "The depth is blank {}, as if the game had cleared its buffer."
    words += f"{TO_MEND}read the buffer before the game clears it."
    for start, end in inner[sums_in(picture.jumps, inner - (1, 0)) == 0].tolist():
        yield _fault(Code.GEOMETRY_WRONG, words, start, end, timeline, "depth_blank")


def mouse_faults(rows: pa.Table, picture: PictureMotion) -> Iterator[Fault]:
    """An offset leaves the changes of speed as they were, so positions in place of counts would match."""
    timeline = picture.timeline
    mouse = np.nan_to_num([column(rows, name, timeline.frames) for name in ("mouse_dx", "mouse_dy")])
    steps = np.abs(np.diff(mouse, append=np.nan))
    usual = np.percentile(steps[steps > 0], 90) if (steps > 0).any() else np.inf
    spans = runs(np.abs(mouse).max(axis=0) > timeline.options.positions_ratio * usual)
    words = "The mouse's values {} are far beyond any motion. They look like positions, as a remote desktop gives."
    for start, end in spans[np.diff(spans)[:, 0] >= timeline.block].tolist():
        yield _fault(Code.IMPOSSIBLE_NUMBER, words, start, end, timeline)
    stuck = (steps == 0).all(axis=0) & mouse.any(axis=0)
    spans = standstills(stuck, picture.moving, timeline)  # A key can turn the camera as evenly, but not for long.
    yield from frozen("input", spans[np.diff(spans)[:, 0] >= timeline.options.longest_lapse_s * timeline.fps], timeline)


def clock_jump(times_s: np.ndarray, verdict: StreamVerdict, picture: PictureMotion, clock: Clock) -> Finding | None:
    """A jump of the input's clock leaves a silence in mid-play, the log that much too long, and all after it late."""
    options = picture.timeline.options
    if not times_s.size or (overrun_s := times_s[-1] - clock.edges_s[-1]) <= options.overrun_s:
        return None
    measured = [window for window in verdict.windows if window.lag_frames is not None]
    on_time = [window.start_frame for window in measured if window.lag_frames == measured[0].lag_frames]
    frames, gaps_s = clock.frame_at(times_s), np.diff(times_s)
    fits = (gaps_s >= options.gap_match * overrun_s) & (gaps_s <= overrun_s / options.gap_match + 3 * tuning.BLOCK_S)
    places = np.flatnonzero(fits & (frames[:-1] >= max(on_time, default=0)) & (frames[:-1] < clock.frames - 1))
    for place in places[np.argsort(-gaps_s[places])]:
        start = int(frames[place]) + 1
        slips = any((each.end_frame or 0) > start and each.severity != "info" for each in verdict.all_findings)
        moves = picture.moving[start : max(frames[place + 1], start + 1)].mean() >= options.frozen_share
        if moves and (slips or overrun_s >= options.sure_overrun_s):
            message = (
                f"The input's clock seems to jump ahead by {gaps_s[place]:.1f} s at {times_s[place]:.1f} s: the log is "
                f"silent there while the picture moves, and ends {overrun_s:.1f} s after the video. The rest is null."
            )
            return Finding("warning", Code.CLOCK_JUMP, message, start, clock.frames)
    return None
