"""Measure a pose's rotation and its position apart, since either can carry the match while the other is off."""

from dataclasses import replace

import numpy as np

from gamerec_platform.audit.lag.channels import Channel
from gamerec_platform.audit.lag.correlation import score_channels
from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.misalignment import judge_lag
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.timeline import Timeline
from gamerec_platform.audit.lag.unmatched import judge_gaps

MIN_SHARED_BLOCKS = 8  # in which both parts show a lag, for them to be compared


def follow_parts(channels: list[Channel], timeline: Timeline) -> dict[str, Course]:
    return {
        name: Course.of(score_channels([each for each in channels if each.is_turn == is_turn], timeline), timeline)
        for name, is_turn in (("pose rotation", True), ("pose position", False))
    }


def straying_part(parts: dict[str, Course]) -> str | None:
    """The part that is further off, if the two mostly differ. The whole pose then only seems to slip between them."""
    rotation, position = parts.values()
    shared = rotation.showing & position.showing
    differences = np.abs(rotation.block_lags - position.block_lags)[shared]
    if len(differences) < MIN_SHARED_BLOCKS or np.median(differences) <= 1:
        return None
    return max(parts, key=lambda name: np.abs(parts[name].block_lags[shared]).sum())


def judge_parts(parts: dict[str, Course], scene: Scene, limits: tuple[int, int], slip_s: float) -> Judgement:
    """Half of the evidence is enough to doubt a pose, and not to condemn it."""
    findings = []
    for name, course in parts.items():
        if course.lag is None:  # a sound part has gaps too, where the other one causes most of the motion
            gaps = judge_gaps(name, course, scene, limits, slip_s)
            findings += gaps.findings if gaps.blocks_certification else []
        else:
            lag = judge_lag(name, course, scene.decoded, limits, slip_s)
            findings += [replace(found, severity="warning") for found in lag.findings if found.severity == "error"]
    return Judgement(findings, blocks_certification=bool(findings))
