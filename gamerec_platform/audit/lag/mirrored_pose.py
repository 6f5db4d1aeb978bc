"""Notice a pose that moves the opposite way to the picture: its axes are not what they were taken for."""

import numpy as np

from gamerec_platform.audit.lag.course import Course
from gamerec_platform.audit.lag.motion import Motion, Speed
from gamerec_platform.audit.lag.results import Judgement
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.findings import Code, Finding

BRISK = 10.0  # times the noise: slower motion has no sure direction
MIN_BLOCKS, OPPOSED_SHARE = 8, 0.75


def judge_directions(pose: Motion, course: Course, scene: Scene) -> Judgement:
    """`pose` is on time."""

    def direction(speed: Speed) -> np.ndarray:
        means = np.nan_to_num(scene.timeline.means(speed.values))[course.showing]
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
