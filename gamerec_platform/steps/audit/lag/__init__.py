"""Measure the lag of depth, pose and input against the picture. docs/sync-audit.md explains the method."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.model.findings import Code, Finding, has_error
from gamerec_platform.steps.audit.lag.alignment import judge_gaps, judge_lag
from gamerec_platform.steps.audit.lag.estimate import Judgement, LagEstimate, StreamSync, Tolerances, lag_text
from gamerec_platform.steps.audit.lag.pose import (
    follow_parts,
    judge_directions,
    judge_parts,
    judge_stalls,
    straying_part,
)
from gamerec_platform.steps.audit.lag.scoring import depth_steps, score_channels, score_depth
from gamerec_platform.steps.audit.lag.signals import (
    Channel,
    Motion,
    Scene,
    Timeline,
    column,
    key_channels,
    list_lengths,
    mouse_channels,
    pose_channels,
    pose_motion,
    pose_steps,
)
from gamerec_platform.steps.audit.lag.stillness import judge_freezes, judge_silence, pauses


class Reading(NamedTuple):
    subject: str  # the stream, or the part of it that `estimate` follows
    estimate: LagEstimate
    judgements: list[Judgement]


def read_depth(
    evidence: dict[str, pa.Table], rows: pa.Table, scene: Scene, views: list[Motion], slip_s: float, shift: int
) -> Reading:
    frames = scene.timeline.frames
    held, sky = (depth_steps(evidence, name, frames, shift) == 1 for name in ("is_held", "is_sky"))
    # Nothing but sky is a view that has no depth to change.
    freezes = judge_freezes("depth", held & ~sky, pauses(pose_steps(rows, frames)), scene, slip_s)
    return Reading(
        "depth", LagEstimate.of(score_depth(evidence, views, scene.timeline, shift), scene.timeline), [freezes]
    )


def read_pose(rows: pa.Table, scene: Scene, limits: tuple[int, int], slip_s: float) -> Reading:
    def is_misaligned(subject: str, estimate: LagEstimate) -> bool:
        return has_error(judge_lag(subject, estimate, scene.decoded, limits, slip_s).findings)

    steps = pose_steps(rows, scene.timeline.frames)
    stuck = ~np.nan_to_num(steps).any(axis=0) & np.isfinite(steps).any(axis=0)
    motion = pose_motion(rows, scene.timeline.frames)
    channels = pose_channels(motion, scene.motion)
    estimate = LagEstimate.of(score_channels(channels, scene.timeline), scene.timeline)
    parts = follow_parts(channels, scene.timeline)
    judgements = [judge_freezes("pose", stuck, pauses(steps), scene, slip_s)]
    if (name := straying_part(parts)) and is_misaligned(name, parts[name]):
        return Reading(name, parts[name], judgements)
    # Where the whole pose is out of tolerance, its parts would only say so again.
    if not is_misaligned("pose", estimate):
        on_time = motion.on_time(np.full(scene.timeline.frames, estimate.lag or 0))
        judgements += [judge_stalls(on_time, steps, stuck, scene, slip_s), judge_directions(on_time, estimate, scene)]
        if estimate.lag is not None:
            judgements.append(judge_parts(parts, scene, limits, slip_s))
    return Reading("pose", estimate, judgements)


def pose_views(rows: pa.Table, reading: Reading, decoded: np.ndarray) -> list[Motion]:
    """Where the pose has been matched to the picture, it is a second and much cleaner account of the view's motion."""
    pose = reading.estimate
    # A fault in one part of the pose would be blamed on the streams that are held against it.
    in_doubt = reading.subject != "pose" or any(judgement.blocks_certification for judgement in reading.judgements)
    if in_doubt or pose.lag is None or pose.rivals:
        return []
    frames = pose.timeline.frames
    lags = np.where(decoded, pose.block_lags, np.nan)  # a quick audit has not matched what it skipped
    return [pose_motion(rows, frames).on_time(np.repeat(lags, pose.timeline.block)[:frames])]


def read_input(rows: pa.Table, scene: Scene, views: list[Motion], slip_s: float) -> Reading:
    timeline = scene.timeline

    def follow(pair: Callable[[pa.Table, Motion, Timeline], list[Channel]]) -> LagEstimate:
        channels = [channel for view in views for channel in pair(rows, view, timeline)]
        return LagEstimate.of(score_channels(channels, timeline), timeline)

    estimate = follow(mouse_channels)
    if estimate.lag is None:
        # Keys are never mixed with the mouse: a character may answer them much later than the camera answers it.
        by_keys = follow(key_channels)
        if by_keys.lag is not None or by_keys.lively.sum() > estimate.lively.sum():
            estimate = by_keys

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
    return Reading("input", estimate, judgements)


def measure(
    evidence: dict[str, pa.Table],
    rows: pa.Table,
    fps: float,
    streams: Collection[str],
    tolerances: Tolerances,
    depth_shift: int = 0,
) -> dict[str, StreamSync]:
    """Judge `streams` against the picture. `depth_shift` L treats depth row k + L as if it were at frame k."""
    if len(evidence["picture"]) < 2:
        return {
            stream: StreamSync(findings=[_too_little_signal(stream, "the video is too short")]) for stream in streams
        }
    scene = Scene.read(evidence["picture"], fps)
    readings, views = {}, [scene.motion]
    if "pose" in streams:
        readings["pose"] = read_pose(rows, scene, tolerances.limits("pose", fps), tolerances.slip_s)
        views += pose_views(rows, readings["pose"], scene.decoded)
    if "depth" in streams:
        readings["depth"] = read_depth(evidence, rows, scene, views, tolerances.slip_s, depth_shift)
    if "input" in streams:
        readings["input"] = read_input(rows, scene, views, tolerances.slip_s)
    return {stream: _conclude(stream, readings[stream], scene, tolerances) for stream in streams}


def _conclude(stream: str, reading: Reading, scene: Scene, tolerances: Tolerances) -> StreamSync:
    subject, estimate, others = reading
    limits = tolerances.limits(stream, scene.timeline.fps)
    lag = judge_lag(subject, estimate, scene.decoded, limits, tolerances.slip_s)
    judgements = [lag, judge_gaps(subject, estimate, scene, limits, tolerances.slip_s), *others]
    findings = [finding for judgement in judgements for finding in judgement.findings]
    blocked = any(judgement.blocks_certification for judgement in judgements)
    errors = sum(finding.severity == "error" for finding in findings)
    if (estimate.lag is None or estimate.rivals) and not findings:
        findings.append(_too_little_signal(stream, _why_unmeasured(estimate, scene)))
    return StreamSync(
        lag_frames=None if estimate.rivals else estimate.lag,
        windows=estimate.windows(),
        findings=findings,
        measured_share=estimate.measured_share,
        matches_nowhere=blocked,
        constant_lag=lag.constant_lag if errors == 1 and not estimate.rivals else None,
    )


def _why_unmeasured(estimate: LagEstimate, scene: Scene) -> str:
    if estimate.lag is not None:
        return (
            f"it is about {lag_text(estimate.lag, scene.timeline.fps)}, but the motion is too smooth to fix the frame"
        )
    if scene.moving.sum() < scene.timeline.fps:
        return "the picture hardly moves"
    return "it seldom changes while the picture does"


def _too_little_signal(stream: str, reason: str) -> Finding:
    return Finding("info", Code.TOO_LITTLE_SIGNAL, f"The {stream} stream's lag could not be measured: {reason}.")
