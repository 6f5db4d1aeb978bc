"""What differs between depth, pose and input: how each is scored, and what it means for each to be frozen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.channels import Channel, key_channels, mouse_channels, pose_channels
from gamerec_platform.audit.lag.correlation import score_channels
from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.depth_match import depth_steps, score_depth
from gamerec_platform.audit.lag.frozen import judge_freezes, pauses
from gamerec_platform.audit.lag.mirrored_pose import judge_directions
from gamerec_platform.audit.lag.misalignment import judge_lag
from gamerec_platform.audit.lag.motion import Motion, pose_motion, pose_steps
from gamerec_platform.audit.lag.pose_parts import follow_parts, judge_parts, straying_part
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.silence import judge_silence
from gamerec_platform.audit.lag.stalled_pose import judge_stalls
from gamerec_platform.audit.lag.timeline import Timeline, column, list_lengths
from gamerec_platform.findings import has_error


class Reading(NamedTuple):
    subject: str  # the stream, or the part of it that `course` follows
    course: Course
    judgements: list[Judgement]


def read_depth(
    evidence: dict[str, pa.Table], rows: pa.Table, scene: Scene, views: list[Motion], slip_s: float, shift: int
) -> Reading:
    frames = scene.timeline.frames
    held, sky = (depth_steps(evidence, name, frames, shift) == 1 for name in ("is_held", "is_sky"))
    # Nothing but sky is a view that has no depth to change.
    freezes = judge_freezes("depth", held & ~sky, pauses(pose_steps(rows, frames)), scene, slip_s)
    return Reading("depth", Course.of(score_depth(evidence, views, scene.timeline, shift), scene.timeline), [freezes])


def read_pose(rows: pa.Table, scene: Scene, limits: tuple[int, int], slip_s: float) -> Reading:
    def is_misaligned(subject: str, course: Course) -> bool:
        return has_error(judge_lag(subject, course, scene.decoded, limits, slip_s).findings)

    steps = pose_steps(rows, scene.timeline.frames)
    stuck = ~np.nan_to_num(steps).any(axis=0) & np.isfinite(steps).any(axis=0)
    motion = pose_motion(rows, scene.timeline.frames)
    channels = pose_channels(motion, scene.motion)
    course = Course.of(score_channels(channels, scene.timeline), scene.timeline)
    parts = follow_parts(channels, scene.timeline)
    judgements = [judge_freezes("pose", stuck, pauses(steps), scene, slip_s)]
    if (name := straying_part(parts)) and is_misaligned(name, parts[name]):
        return Reading(name, parts[name], judgements)
    # Where the whole pose is out of tolerance, its parts would only say so again.
    if not is_misaligned("pose", course):
        on_time = motion.on_time(np.full(scene.timeline.frames, course.lag or 0))
        judgements += [judge_stalls(on_time, steps, stuck, scene, slip_s), judge_directions(on_time, course, scene)]
        if course.lag is not None:
            judgements.append(judge_parts(parts, scene, limits, slip_s))
    return Reading("pose", course, judgements)


def pose_views(rows: pa.Table, reading: Reading, decoded: np.ndarray) -> list[Motion]:
    """Where the pose has been matched to the picture, it is a second and much cleaner account of the view's motion."""
    pose = reading.course
    # A fault in one part of the pose would be blamed on the streams that are held against it.
    in_doubt = reading.subject != "pose" or any(judgement.blocks_certification for judgement in reading.judgements)
    if in_doubt or pose.lag is None or pose.rivals:
        return []
    frames = pose.timeline.frames
    lags = np.where(decoded, pose.block_lags, np.nan)  # a quick audit has not matched what it skipped
    return [pose_motion(rows, frames).on_time(np.repeat(lags, pose.timeline.block)[:frames])]


def read_input(rows: pa.Table, scene: Scene, views: list[Motion], slip_s: float) -> Reading:
    timeline = scene.timeline

    def follow(pair: Callable[[pa.Table, Motion, Timeline], list[Channel]]) -> Course:
        channels = [channel for view in views for channel in pair(rows, view, timeline)]
        return Course.of(score_channels(channels, timeline), timeline)

    course = follow(mouse_channels)
    if course.lag is None:
        # Keys are never mixed with the mouse: a character may answer them much later than the camera answers it.
        by_keys = follow(key_channels)
        if by_keys.lag is not None or by_keys.lively.sum() > course.lively.sum():
            course = by_keys

    mouse = np.stack([column(rows, name, timeline.frames) for name in ("mouse_dx", "mouse_dy")])
    resting = ~np.nan_to_num(mouse).any(axis=0)
    stuck = (np.diff(mouse, axis=1, append=np.nan) == 0).all(axis=0) & ~resting
    held = sum(list_lengths(rows, name, timeline.frames) for name in ("keys", "buttons"))
    silent = resting & (np.diff(held, prepend=0) == 0) & np.isfinite(mouse).all(axis=0)
    tapped = sum(list_lengths(rows, name, timeline.frames) for name in ("keys_down", "buttons_down"))
    judgements = [
        judge_freezes("input", stuck, np.zeros_like(stuck), scene, slip_s),
        judge_silence(silent, np.asarray(held) > 0, bool(resting.all() and not np.any(held + tapped)), scene, slip_s),
    ]
    return Reading("input", course, judgements)
