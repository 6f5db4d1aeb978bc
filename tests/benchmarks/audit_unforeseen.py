"""Plant faults that no rule was written for: python -m tests.benchmarks.audit_unforeseen

Once a rule is changed in view of one of these, it is no fair measure any more, and another must take its place.
"""

from dataclasses import replace

import cv2
import numpy as np
from tabulate import tabulate

from gamerec_platform.model.columns import moving_mean
from tests.recorder import faults
from tests.recorder.stock import FPS, FRAMES, other_take, take
from tests.steps.audit.in_memory import delivered, judge_files

CAUGHT_BELOW = 0.05  # of the faulty frames are proved
EVERY = np.arange(FRAMES)
BACKWARDS = np.where((EVERY >= 150) & (EVERY < 270), 419 - EVERY, EVERY)


def smoothed_pose(c):
    return replace(c, yaw_deg=moving_mean(np.unwrap(c.yaw_deg, period=360), FPS))


def pose_of_the_body(c):
    heading = np.radians(c.yaw_deg)
    return replace(c, position_m=c.position_m + 3 * np.column_stack([np.cos(heading), np.sin(heading), 0 * heading]))


def half_stale_depth(c):
    depth, middle = c.depth_m.copy(), c.depth_m.shape[2] // 2
    depth[:, :, :middle] = depth[0, :, :middle]
    return replace(c, depth_m=depth)


KINDS = {
    "The yaw is averaged over a second": smoothed_pose,
    "The yaw is rounded to 10°": lambda c: replace(c, yaw_deg=np.round(c.yaw_deg, -1)),
    "The yaw is counted from another direction, by 40°": lambda c: replace(c, yaw_deg=c.yaw_deg + 40),
    "The position is of a point 3 m ahead": pose_of_the_body,
    "The position drifts by 2 m a second": lambda c: replace(
        c, position_m=c.position_m + 2 * EVERY[:, None] / FPS * (1, 0, 0)
    ),
    "The picture runs backwards for 4 s": lambda c: faults.reorder(c, BACKWARDS, "picture"),
    "The left half of the depth is never updated": half_stale_depth,
    "Each depth map is divided by its own mean": lambda c: replace(
        c, depth_m=9 * c.depth_m / c.depth_m.mean(axis=(1, 2), keepdims=True)
    ),
    "The depth is blurred over a tenth of the width": lambda c: replace(
        c, depth_m=np.array([cv2.blur(each, (32, 32)) for each in c.depth_m])
    ),
    "The depth is updated at a fifth of the rate": lambda c: faults.reorder(c, EVERY // 5 * 5, "depth"),
    "Every other row of the mouse is lost": lambda c: replace(c, mouse=c.mouse * (EVERY % 2)[:, None]),
    "The mouse is clamped to its median speed": lambda c: replace(
        c, mouse=c.mouse.clip(*np.median(np.abs(c.mouse[:, 0])) * np.array([-1, 1]))
    ),
    "The mouse's vertical axis is not logged": lambda c: replace(c, mouse=c.mouse * (1, 0)),
    "The keys are another session's, and the mouse is right": lambda c: replace(c, keys=other_take().keys),
}

if __name__ == "__main__":
    rows = []
    for kind, plant in KINDS.items():
        judged = judge_files(delivered(plant(take())), salvage=True)
        share = judged.is_proved[BACKWARDS != EVERY if "backwards" in kind else EVERY].mean()
        rows.append([kind, judged.status, f"{share:.0%}", "caught" if share < CAUGHT_BELOW else "MISSED"])
    print(tabulate(rows, ["fault", "verdict", "faulty frames proved", ""], "github"))
