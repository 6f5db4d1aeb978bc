"""The camera's motion from frame to frame, as the picture, the pose and the input each tell it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SEARCH_S = 2.0
BLOCK_S, MIN_BLOCK_FRAMES = 1 / 3, 10  # the blocks that the scan scores depth in


@dataclass(frozen=True)
class Timeline:
    frames: int
    fps: float

    @property
    def block(self) -> int:
        """Frames in a block."""
        return max(MIN_BLOCK_FRAMES, round(BLOCK_S * self.fps))

    @property
    def block_s(self) -> float:
        return self.block / self.fps

    @property
    def blocks(self) -> int:
        return math.ceil(self.frames / self.block)

    @property
    def reach(self) -> int:
        """The largest lag searched, either way."""
        return math.ceil(SEARCH_S * self.fps)

    @property
    def lags(self) -> np.ndarray:
        return np.arange(-self.reach, self.reach + 1)

    def split(self, values: np.ndarray) -> np.ndarray:
        """Per-frame values as (blocks, frames in a block), the last block filled up with zeros."""
        return np.pad(values, (0, self.blocks * self.block - self.frames)).reshape(self.blocks, self.block)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.split(values).mean(axis=1)

    def span(self, first_block: int, end_block: int) -> tuple[int, int]:
        """The frames of a range of blocks."""
        return int(first_block * self.block), int(min(end_block * self.block, self.frames))


def column(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """A column as exactly `frames` floats, NaN where it is null, not finite, too short or absent."""
    values = np.full(frames, np.nan)
    if name in table.column_names:
        found = table[name][:frames].cast(pa.float64()).to_numpy()
        values[: len(found)] = np.where(np.isfinite(found), found, np.nan)
    return values


def list_lengths(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """The length of each list in a column, for exactly `frames` rows; 0 where there is none."""
    if name not in table.column_names:
        return np.zeros(frames)
    lengths = pc.list_value_length(table[name].cast(pa.list_(pa.string())))
    return np.nan_to_num(column(pa.table({name: lengths}), name, frames))


# The camera's motion between each frame and the next, as the picture or a pose tells it.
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


# What the picture did between each frame and the next.
MOVING_PX_PER_S = 2.0  # in a thumbnail 160 wide: about 1.5° a second
MIN_COHERENCE = 0.3  # with less of the picture following it, the motion is not surely the camera's


@dataclass(frozen=True)
class Scene:
    """Element k covers frame k to k + 1, like an input row."""

    timeline: Timeline
    motion: Motion
    moving: np.ndarray  # the view as a whole moves, not just something in it
    coherence: np.ndarray  # the share of the picture that follows the motion
    decoded: np.ndarray  # by block, not by frame

    @classmethod
    def read(cls, picture: pa.Table, fps: float) -> "Scene":
        def steps(name: str) -> np.ndarray:
            return np.append(column(picture, name, len(picture))[1:], np.nan)

        repeats = steps("is_duplicate") == 1
        x, y, zoom, coherence = (steps(name) for name in ("shift_x", "shift_y", "zoom", "coherence"))
        moving = (np.sqrt(x**2 + y**2 + zoom**2) * fps > MOVING_PX_PER_S) & (coherence >= MIN_COHERENCE)
        motion = flow_motion(*(spread_over_repeats(values, repeats) for values in (x, y, zoom)))
        timeline = Timeline(len(picture), fps)
        decoded = timeline.split(np.isfinite(column(picture, "is_still", len(picture)))).max(axis=1)
        return cls(timeline, motion, moving | repeats, np.nan_to_num(coherence), decoded)


# Pair each motion that a log records with the motion of the view that it should cause.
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
