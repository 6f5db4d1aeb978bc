"""Pair each motion that a log records with the picture motion that it should cause."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.signal import lfilter

from gamerec_platform.audit.lag.scene import Scene, spread_over_repeats
from gamerec_platform.audit.lag.timeline import column

# The smallest change of speed, from one step to the next, that is more than rounding.
ANGLE_NOISE_DEG = 0.01
MOUSE_NOISE_COUNTS = 0.2
KEY_NOISE = 0.02
TRAVEL_NOISE_SHARE = 0.01  # of the usual step, since positions may be in any unit

MOMENTUM_S = 0.2  # about how long a character takes to reach full speed
FORWARD_KEYS, BACK_KEYS = ("W", "UP"), ("S", "DOWN")
LEFT_KEYS, RIGHT_KEYS = ("A", "LEFT"), ("D", "RIGHT")


@dataclass(frozen=True)
class Channel:
    """Two speeds that rise and fall together when the stream is on time and its axis is not inverted."""

    name: str
    seen: np.ndarray
    logged: np.ndarray
    noise: float  # of `logged`


def pose_channels(rows: pa.Table, scene: Scene) -> list[Channel]:
    frames = scene.timeline.frames
    steps = pose_steps(rows, frames)
    held = ~np.nan_to_num(steps).any(axis=0)
    repeats = held & ~np.roll(held, 1) & ~np.roll(held, -1)  # a pose sampled more slowly than the picture
    east, north, up, turn, tilt = (spread_over_repeats(values, repeats) for values in steps)
    heading = np.radians(column(rows, "yaw_deg", frames) + turn / 2)
    forward = east * np.cos(heading) + north * np.sin(heading)
    left = north * np.cos(heading) - east * np.sin(heading)
    travel = np.hypot(east, north)
    noise = TRAVEL_NOISE_SHARE * float(np.median(travel[travel > 0])) if (travel > 0).any() else 1.0
    return [
        Channel("yaw", scene.shift_x, turn, ANGLE_NOISE_DEG),
        Channel("pitch", scene.shift_y, tilt, ANGLE_NOISE_DEG),
        Channel("forward travel", scene.zoom, forward, noise),
        Channel("sideways travel", scene.shift_x, left, noise),
        Channel("height", scene.shift_y, up, noise),
    ]


def pose_steps(rows: pa.Table, frames: int) -> np.ndarray:
    """The change of x, y, z, yaw and pitch from each frame to the next, (5, frames)."""
    pose = [column(rows, name, frames) for name in ("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg")]
    steps = np.diff(pose, axis=1, append=np.nan)
    steps[3:] = (steps[3:] + 180) % 360 - 180
    return steps


def mouse_channels(rows: pa.Table, scene: Scene) -> list[Channel]:
    dx, dy = (column(rows, name, scene.timeline.frames) for name in ("mouse_dx", "mouse_dy"))
    return [
        Channel("mouse x", scene.shift_x, -dx, MOUSE_NOISE_COUNTS),
        Channel("mouse y", scene.shift_y, -dy, MOUSE_NOISE_COUNTS),
    ]


def key_channels(rows: pa.Table, scene: Scene) -> list[Channel]:
    """The speeds that the usual movement keys would give."""
    decay = np.exp(-1 / (MOMENTUM_S * scene.timeline.fps))

    def speed(positive: tuple[str, ...], negative: tuple[str, ...]) -> np.ndarray:
        push = _held(rows, positive, scene.timeline.frames) - _held(rows, negative, scene.timeline.frames)
        return lfilter([1.0], [1.0, -decay], push)

    return [
        Channel("forward keys", scene.zoom, speed(FORWARD_KEYS, BACK_KEYS), KEY_NOISE),
        Channel("sideways keys", scene.shift_x, speed(LEFT_KEYS, RIGHT_KEYS), KEY_NOISE),
    ]


def _held(rows: pa.Table, names: tuple[str, ...], frames: int) -> np.ndarray:
    held = np.zeros(frames)
    if "keys" in rows.column_names:
        keys = rows["keys"][:frames].cast(pa.list_(pa.string())).combine_chunks()
        wanted = pc.is_in(pc.list_flatten(keys), pa.array(names))
        held[pc.list_parent_indices(keys).filter(wanted).to_numpy()] = 1
    return held
