"""The camera's motion between each frame and the next, as the picture or a pose tells it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.timeline import column

TRACKER_NOISE_PX = 0.02
ANGLE_NOISE_DEG = 0.01
TRAVEL_NOISE_SHARE = 0.01  # of the usual step, since positions may be in any unit


@dataclass(frozen=True)
class Speed:
    """Element k covers frame k to k + 1, like an input row. NaN where unknown."""

    values: np.ndarray
    noise: float  # the smallest change from one step to the next that is more than rounding


class Motion(NamedTuple):
    turn_left: Speed
    tilt_up: Speed
    forward: Speed
    left: Speed
    up: Speed

    def on_time(self, lags: np.ndarray) -> "Motion":
        """The same motion with each frame's lag taken out, unknown where the lag is NaN."""
        source = np.arange(len(lags)) + lags
        known = (source >= 0) & (source < len(lags))
        rows = np.where(known, source, 0).astype(int)
        return Motion(*(Speed(np.where(known, speed.values[rows], np.nan), speed.noise) for speed in self))


def flow_motion(shift_x: np.ndarray, shift_y: np.ndarray, zoom: np.ndarray) -> Motion:
    """A turn and a step to the side both shift the picture, and cannot be told apart in it."""
    across, down, forward = (Speed(values, TRACKER_NOISE_PX) for values in (shift_x, shift_y, zoom))
    return Motion(across, down, forward, across, down)


def pose_motion(rows: pa.Table, frames: int) -> Motion:
    steps = pose_steps(rows, frames)
    held = ~np.nan_to_num(steps).any(axis=0)
    repeats = held & ~np.roll(held, 1) & ~np.roll(held, -1)  # a pose sampled more slowly than the picture
    east, north, up, turn, tilt = (spread_over_repeats(values, repeats) for values in steps)
    heading = np.radians(column(rows, "yaw_deg", frames) + turn / 2)
    forward = east * np.cos(heading) + north * np.sin(heading)
    left = north * np.cos(heading) - east * np.sin(heading)
    travel = np.hypot(east, north)
    noise = TRAVEL_NOISE_SHARE * float(np.median(travel[travel > 0])) if (travel > 0).any() else 1.0
    angles = (Speed(values, ANGLE_NOISE_DEG) for values in (turn, tilt))
    return Motion(*angles, *(Speed(values, noise) for values in (forward, left, up)))


def pose_steps(rows: pa.Table, frames: int) -> np.ndarray:
    """The change of x, y, z, yaw and pitch from each frame to the next, (5, frames)."""
    pose = [column(rows, name, frames) for name in ("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg")]
    steps = np.diff(pose, axis=1, append=np.nan)
    steps[3:] = (steps[3:] + 180) % 360 - 180
    return steps


def spread_over_repeats(steps: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Share the jump that follows repeated frames evenly among the steps that it stands for."""
    group = np.cumsum(~repeats) - ~repeats
    return (np.bincount(group, steps) / np.bincount(group))[group]
