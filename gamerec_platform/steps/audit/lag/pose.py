"""Judge a pose's parts, since either can carry the match while the other is late, stalled or mirrored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamerec_platform.model.columns import runs
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.steps.audit.lag.alignment import judge_gaps, judge_lag
from gamerec_platform.steps.audit.lag.estimate import Judgement, LagEstimate, span_text
from gamerec_platform.steps.audit.lag.scoring import score_channels, turn_gain
from gamerec_platform.steps.audit.lag.signals import MIN_COHERENCE, Channel, Motion, Scene, Speed, Timeline
from gamerec_platform.steps.audit.lag.stillness import pauses

MIN_SHARED_BLOCKS = 8  # in which both parts show a lag, for them to be compared


def follow_parts(channels: list[Channel], timeline: Timeline) -> dict[str, LagEstimate]:
    return {
        name: LagEstimate.of(score_channels([each for each in channels if each.is_turn == is_turn], timeline), timeline)
        for name, is_turn in (("pose rotation", True), ("pose position", False))
    }


def straying_part(parts: dict[str, LagEstimate]) -> str | None:
    """The part that is further off, if the two mostly differ. The whole pose then only seems to slip between them."""
    rotation, position = parts.values()
    shared = rotation.showing & position.showing
    differences = np.abs(rotation.block_lags - position.block_lags)[shared]
    if len(differences) < MIN_SHARED_BLOCKS or np.median(differences) <= 1:
        return None
    return max(parts, key=lambda name: np.abs(parts[name].block_lags[shared]).sum())


def judge_parts(parts: dict[str, LagEstimate], scene: Scene, limits: tuple[int, int], slip_s: float) -> Judgement:
    """Half of the evidence is enough to doubt a pose, and not to condemn it."""
    findings = []
    for name, estimate in parts.items():
        if estimate.lag is None:  # a sound part has gaps too, where the other one causes most of the motion
            gaps = judge_gaps(name, estimate, scene, limits, slip_s)
            findings += gaps.findings if gaps.blocks_certification else []
        else:
            lag = judge_lag(name, estimate, scene.decoded, limits, slip_s)
            findings += [replace(found, severity="warning") for found in lag.findings if found.severity == "error"]
    return Judgement(findings, blocks_certification=bool(findings))


# Find where a pose's turn or its travel never changes speed, while the picture shows that it did.
# That part is then stuck, with or without jitter, or a dropout was filled in with a straight line.
STEADY_DEG_PER_S = 1.0  # from one block to the next
STEADY_SHARE, TRAVELLING_SHARE = 0.02, 0.1  # of the session's brisk pace, since positions may be in any unit
BRISK_PERCENTILE = 90
PAN_PX_PER_S, ZOOM_PX_PER_S = 10.0, 3.0  # slower motion can be the tracker's own
ZOOM_FROM_PAN, PAN_FROM_ZOOM = 0.25, 2.0  # each leaks into the other where the scene is nearer on one side
GAIN_ERROR = 0.5
JUMP_DEG, JUMP_RATIO = 5.0, 2.0  # in one step, beyond that many times the steps on either side
UNEXPLAINED_SHARE = 0.15  # of the time in which the picture moves, and at least of the slip limit
YAW, POSITION = np.array([[0, 0, 0, 1, 0], [1, 1, 1, 0, 0]])[..., None]  # among the pose's steps


class Part(NamedTuple):
    """Each array has a value for each block."""

    name: str
    axes: np.ndarray
    steady: np.ndarray  # the next block has the same speed
    unexplained: np.ndarray  # the picture moves in a way that this part would have to account for
    jumps: np.ndarray  # it catches up in one step, which the picture does not show


def judge_stalls(pose: Motion, steps: np.ndarray, stuck: np.ndarray, scene: Scene, slip_s: float) -> Judgement:
    """`pose` is on time. `stuck` marks the steps in which all of it repeats, which are judged as a freeze."""
    timeline = scene.timeline
    limit = min(round(slip_s / timeline.block_s), timeline.blocks)
    moving = timeline.means(scene.moving)
    findings = []
    for part in _parts(pose, scene):
        # A part that rests and goes on from where it was has lost nothing: a scope zooms, and an explosion shakes.
        telling = timeline.means(scene.moving & ~stuck & ~pauses(steps * part.axes)) > 0.5
        spans = np.add(runs(part.steady), (0, 1))
        for start, end in spans[np.diff(spans)[:, 0] >= limit - 2].tolist():  # either end may fall in mid-block
            against = telling[start:end] & (part.unexplained[start:end] | part.jumps[end : end + 2].any())
            if against.sum() > UNEXPLAINED_SHARE * max(limit, moving[start:end].sum()):
                findings.append(_stall(part.name, *timeline.span(start, end), timeline.fps))
    return Judgement(findings, blocks_certification=bool(findings))


def _parts(pose: Motion, scene: Scene) -> tuple[Part, Part]:
    def per_second(speed: Speed) -> np.ndarray:
        return scene.timeline.means(speed.values) * scene.timeline.fps

    pan, zoom = map(per_second, (scene.motion.turn_left, scene.motion.forward))
    turn, forward, left = map(per_second, (pose.turn_left, pose.forward, pose.left))
    pace, gain = np.hypot(forward, left), _gain(pan, turn)
    brisk = np.percentile(np.nan_to_num(pace), BRISK_PERCENTILE)
    beyond_turn, travelling = pan - gain * turn, TRAVELLING_SHARE * brisk
    ahead, aside = _along(forward, zoom), _along(left, beyond_turn)

    pans = np.abs(pan) > np.maximum(PAN_PX_PER_S, PAN_FROM_ZOOM * np.abs(zoom))
    zooms = np.abs(zoom) > ZOOM_PX_PER_S + ZOOM_FROM_PAN * np.abs(pan)
    turned = pans & (np.abs(beyond_turn) > GAIN_ERROR * np.abs(pan)) & (aside <= travelling)
    faces_away, walked = zooms & (ahead < -travelling), zooms & (ahead <= travelling)
    jumps = scene.timeline.split(_unseen_jumps(pose.turn_left.values, gain, scene)).max(axis=1)
    return (
        Part("rotation", YAW, np.abs(np.diff(turn)) <= STEADY_DEG_PER_S, turned | faces_away, jumps),
        Part("position", POSITION, np.abs(np.diff(pace)) <= STEADY_SHARE * brisk, walked, np.zeros_like(jumps)),
    )


def _gain(pan: np.ndarray, turn: np.ndarray) -> float:
    turning = (np.abs(turn) > STEADY_DEG_PER_S) & np.isfinite(pan)
    return float(turn_gain(pan[turning], turn[turning])) if turning.any() else 0.0


def _along(travel: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The pose's speed in the direction that the picture shows. Its axis may be inverted throughout."""
    along = np.sign(seen) * travel
    return along * np.copysign(1, np.nansum(along))


def _unseen_jumps(turn: np.ndarray, gain: float, scene: Scene) -> np.ndarray:
    """At a snap turn or a cut, the picture jumps too or cannot be tracked."""
    size = np.abs(np.nan_to_num(turn))
    alone = size > JUMP_DEG + JUMP_RATIO * (np.roll(size, 1) + np.roll(size, -1))
    unseen = np.abs(scene.motion.turn_left.values) < GAIN_ERROR * abs(gain) * size
    return alone & unseen & (scene.coherence >= MIN_COHERENCE)


def _stall(name: str, start: int, end: int, fps: float) -> Finding:
    message = (
        f"The pose's {name} does not follow the picture {span_text(start, end, fps)}. "
        "It is stuck, or a gap was filled in with a straight line."
    )
    return Finding("warning", Code.STREAM_FROZEN, message, start, end)


# Notice a pose that moves the opposite way to the picture: its axes are not what they were taken for.
BRISK = 10.0  # times the noise: slower motion has no sure direction
MIN_BLOCKS, OPPOSED_SHARE = 8, 0.75


def judge_directions(pose: Motion, estimate: LagEstimate, scene: Scene) -> Judgement:
    """`pose` is on time."""

    def direction(speed: Speed) -> np.ndarray:
        means = np.nan_to_num(scene.timeline.means(speed.values))[estimate.showing]
        return np.sign(means) * (np.abs(means) > BRISK * speed.noise)

    def is_opposed(logged: Speed, seen: Speed) -> bool:
        agreement = direction(logged) * direction(seen)
        return bool((agreement < 0).sum() >= max(MIN_BLOCKS, OPPOSED_SHARE * np.count_nonzero(agreement)))

    opposed = [
        verb
        for verb, logged, seen in (
            ("turns", pose.turn_left, scene.motion.turn_left),
            ("travels", pose.forward, scene.motion.forward),
        )
        if is_opposed(logged, seen)
    ]
    if not opposed:
        return Judgement()
    message = f"The pose {' and '.join(opposed)} the opposite way to the picture. Check the title's axes."
    return Judgement([Finding("warning", Code.POSE_MIRRORED, message)])
