"""Measure each stream and say what is wrong with it."""

from collections.abc import Collection

import pyarrow as pa

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.misalignment import judge_lag
from gamerec_platform.audit.lag.results import StreamSync, Tolerances
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.streams import Reading, pose_views, read_depth, read_input, read_pose
from gamerec_platform.audit.lag.unmatched import judge_gaps
from gamerec_platform.audit.lag.wording import lag_text
from gamerec_platform.findings import Code, Finding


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
    subject, course, others = reading
    limits = tolerances.limits(stream, scene.timeline.fps)
    lag = judge_lag(subject, course, scene.decoded, limits, tolerances.slip_s)
    judgements = [lag, judge_gaps(subject, course, scene, limits, tolerances.slip_s), *others]
    findings = [finding for judgement in judgements for finding in judgement.findings]
    blocked = any(judgement.blocks_certification for judgement in judgements)
    errors = sum(finding.severity == "error" for finding in findings)
    if (course.lag is None or course.rivals) and not findings:
        findings.append(_too_little_signal(stream, _why_unmeasured(course, scene)))
    return StreamSync(
        lag_frames=None if course.rivals else course.lag,
        windows=course.windows(),
        findings=findings,
        measured_share=course.measured_share,
        matches_nowhere=blocked,
        constant_lag=lag.constant_lag if errors == 1 and not course.rivals else None,
    )


def _why_unmeasured(course: Course, scene: Scene) -> str:
    if course.lag is not None:
        return f"it is about {lag_text(course.lag, scene.timeline.fps)}, but the motion is too smooth to fix the frame"
    if scene.moving.sum() < scene.timeline.fps:
        return "the picture hardly moves"
    return "it seldom changes while the picture does"


def _too_little_signal(stream: str, reason: str) -> Finding:
    return Finding("info", Code.TOO_LITTLE_SIGNAL, f"The {stream} stream's lag could not be measured: {reason}.")
