"""Measure each stream and say what is wrong with it."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.channels import key_channels, mouse_channels, pose_channels, pose_steps
from gamerec_platform.audit.lag.correlation import score_channels
from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.depth_match import depth_steps, score_depth
from gamerec_platform.audit.lag.frozen import freezes
from gamerec_platform.audit.lag.misalignment import judge
from gamerec_platform.audit.lag.results import StreamSync, Tolerances
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.unmatched import unmatched_blocks
from gamerec_platform.audit.lag.wording import span_text
from gamerec_platform.findings import Finding


def measure(
    evidence: dict[str, pa.Table],
    rows: pa.Table,
    fps: float,
    streams: Collection[str],
    tolerances: Tolerances,
    depth_shift: int = 0,
) -> dict[str, StreamSync]:
    """Judge `streams` against the picture. `depth_shift` L treats depth row k + L as if it were at frame k."""
    if len(evidence["picture"]) == 0:
        return {stream: StreamSync() for stream in streams}
    scene = Scene.read(evidence["picture"], fps)
    timeline = scene.timeline
    results = {}
    for stream in streams:
        if stream == "depth":
            course = Course.of(score_depth(evidence, scene, depth_shift), timeline)
            stuck = depth_steps(evidence, "is_held", timeline.frames, depth_shift) == 1
        elif stream == "pose":
            course = Course.of(score_channels(pose_channels(rows, scene), scene), timeline)
            stuck = (pose_steps(rows, timeline.frames) == 0).all(axis=0)
        else:
            course = Course.of(score_channels(mouse_channels(rows, scene), scene), timeline)
            if course.lag is None and not course.lively.any():
                course = Course.of(score_channels(key_channels(rows, scene), scene), timeline)
            stuck = np.zeros(timeline.frames, bool)
        decoded = timeline.split(scene.decoded).any(axis=1)
        judgement = judge(stream, course, decoded, tolerances.limits(stream, fps), tolerances.slip_s)
        findings = judgement.findings + freezes(stream, stuck, scene, tolerances.slip_s)
        unmatched = [timeline.span(*blocks) for blocks in unmatched_blocks(course, tolerances.slip_s)]
        for span in unmatched:
            message = f"The {stream} stream matches the picture at no lag {span_text(*span, fps)}."
            findings.append(Finding("warning", "stream_unmatched", message, *span))
        if course.lag is None and not findings:
            findings.append(Finding("info", "too_little_signal", f"Too little moves to measure the {stream} stream."))
        results[stream] = StreamSync(
            course.lag,
            course.windows(),
            findings,
            course.measured_share,
            bool(unmatched) or judgement.in_doubt,
            judgement.constant_lag if len(findings) == 1 else None,
        )
    return results
