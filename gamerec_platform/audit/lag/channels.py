"""Pair each motion that a log records with the motion of the view that it should cause."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.audit.lag.motion import Motion, Speed
from gamerec_platform.audit.lag.timeline import Timeline, column

MOUSE_NOISE_COUNTS = 0.2
KEY_NOISE = 0.02
MOMENTUM_S = 0.2  # about how long a character takes to reach full speed
FORWARD_KEYS, BACK_KEYS = ("W", "UP"), ("S", "DOWN")
LEFT_KEYS, RIGHT_KEYS = ("A", "LEFT"), ("D", "RIGHT")


@dataclass(frozen=True)
class Channel:
    """Two speeds that rise and fall together when the stream is on time and its axis is not inverted."""

    seen: Speed
    logged: Speed
    is_turn: bool = False  # a turn moves the picture by the same amount in every scene; a step does not


def pose_channels(pose: Motion, view: Motion) -> list[Channel]:
    return [
        Channel(view.turn_left, pose.turn_left, is_turn=True),
        Channel(view.tilt_up, pose.tilt_up, is_turn=True),
        Channel(view.forward, pose.forward),
        Channel(view.left, pose.left),
        Channel(view.up, pose.up),
    ]


def depth_channels(depth: Motion, view: Motion) -> list[Channel]:
    return [
        Channel(view.turn_left, depth.turn_left, is_turn=True),
        Channel(view.tilt_up, depth.tilt_up),
        Channel(view.forward, depth.forward),
    ]


def mouse_channels(rows: pa.Table, view: Motion, timeline: Timeline) -> list[Channel]:
    left, up = (Speed(-column(rows, name, timeline.frames), MOUSE_NOISE_COUNTS) for name in ("mouse_dx", "mouse_dy"))
    return [Channel(view.turn_left, left, is_turn=True), Channel(view.tilt_up, up, is_turn=True)]


def key_channels(rows: pa.Table, view: Motion, timeline: Timeline) -> list[Channel]:
    """The speeds that the usual movement keys would give."""
    momentum = MOMENTUM_S * timeline.fps
    coasting = np.exp(-np.arange(6 * momentum) / momentum)

    def speed(positive: tuple[str, ...], negative: tuple[str, ...]) -> Speed:
        push = _held(rows, positive, timeline.frames) - _held(rows, negative, timeline.frames)
        return Speed(np.convolve(push, coasting)[: timeline.frames], KEY_NOISE)

    return [
        Channel(view.forward, speed(FORWARD_KEYS, BACK_KEYS)),
        Channel(view.left, speed(LEFT_KEYS, RIGHT_KEYS)),
    ]


def _held(rows: pa.Table, names: tuple[str, ...], frames: int) -> np.ndarray:
    held = np.zeros(frames)
    if "keys" in rows.column_names:
        keys = rows["keys"][:frames].cast(pa.list_(pa.string())).combine_chunks()
        wanted = pc.is_in(pc.list_flatten(keys), pa.array(names))
        held[pc.list_parent_indices(keys).filter(wanted).to_numpy()] = 1
    return held
