"""Measure a pose's rotation and its position apart, since either can carry the match while the other is off."""

from dataclasses import replace

from gamerec_platform.audit.lag.channels import Channel
from gamerec_platform.audit.lag.correlation import score_channels
from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.misalignment import judge_lag
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.unmatched import judge_gaps


def judge_parts(channels: list[Channel], scene: Scene, limits: tuple[int, int], slip_s: float) -> Judgement:
    """Half of the evidence is enough to doubt a pose, and not to condemn it."""
    findings = []
    for name, is_turn in (("pose rotation", True), ("pose position", False)):
        scores = score_channels([channel for channel in channels if channel.is_turn == is_turn], scene.timeline)
        course = Course.of(scores, scene.timeline)
        if course.lag is None:  # a sound part has gaps too, where the other one causes most of the motion
            gaps = judge_gaps(name, course, scene, limits, slip_s)
            findings += gaps.findings if gaps.blocks_certification else []
        else:
            lag = judge_lag(name, course, scene.decoded, limits, slip_s)
            findings += [replace(found, severity="warning") for found in lag.findings if found.severity == "error"]
    return Judgement(findings, blocks_certification=bool(findings))
