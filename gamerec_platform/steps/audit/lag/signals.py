"""The camera's motion from frame to frame, as the picture, the pose and the input each tell it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.model.columns import column, runs
from gamerec_platform.model.findings import Finding
from gamerec_platform.model.schemas import POSE_COLUMNS
from gamerec_platform.steps import tuning
from gamerec_platform.steps.stored import block_frames


@dataclass(frozen=True)
class Timeline:
    frames: int
    fps: float
    centre: int = 0  # the lag in the middle of those that are searched

    @property
    def block(self) -> int:
        """Frames in a block."""
        return block_frames(self.fps)

    @property
    def block_s(self) -> float:
        return self.block / self.fps

    @property
    def blocks(self) -> int:
        return math.ceil(self.frames / self.block)

    @property
    def reach(self) -> int:
        """How far from the centre a lag is searched, either way."""
        return math.ceil(tuning.SEARCH_S * self.fps)

    @property
    def lags(self) -> np.ndarray:
        return self.centre + np.arange(-self.reach, self.reach + 1)

    def split(self, values: np.ndarray) -> np.ndarray:
        """Per-frame values as (blocks, frames in a block), the last block filled up with zeros."""
        return np.pad(values, (0, self.blocks * self.block - self.frames)).reshape(self.blocks, self.block)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.split(values).mean(axis=1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each block's value for each of its frames."""
        return np.repeat(values, self.block)[: self.frames]

    def blocks_of(self, finding: Finding) -> slice:
        """Those that it touches."""
        return slice((finding.start_frame or 0) // self.block, (finding.end_frame or self.frames) // self.block + 1)

    def span(self, first_block: int, end_block: int) -> tuple[int, int]:
        """The frames of a range of blocks."""
        return int(first_block * self.block), int(min(end_block * self.block, self.frames))


def shifted(values: np.ndarray, lags: np.ndarray | float) -> np.ndarray:
    """Move element k + L to k, for each one's lag L. NaN beyond the ends, and for a lag of NaN."""
    source = np.arange(len(values)) + lags
    known = (source >= 0) & (source < len(values))
    return np.where(known, values[np.where(known, source, 0).astype(int)], np.nan)


def largest_around(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest of the `reach` values on either side of each."""
    ahead = sliding_window_view(np.pad(values, reach), reach).max(axis=1)  # over [k − reach, k)
    return np.maximum(ahead[: len(values)], ahead[reach + 1 :][: len(values)])


def list_lengths(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """The length of each list in a column, for exactly `frames` rows; 0 where there is none."""
    if name not in table.column_names:
        return np.zeros(frames)
    lengths = pc.list_value_length(table[name].cast(pa.list_(pa.string())))
    return np.nan_to_num(column(pa.table({name: lengths}), name, frames))


# The camera's motion between each frame and the next, as the picture or a pose tells it.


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
        return Motion(*(Speed(shifted(speed.values, lags), speed.noise) for speed in self))


def flow_motion(shift_x: np.ndarray, shift_y: np.ndarray, zoom: np.ndarray) -> Motion:
    """A turn and a step to the side both shift the picture, and cannot be told apart in it."""
    across, down, forward = (Speed(values, tuning.TRACKER_NOISE_PX) for values in (shift_x, shift_y, zoom))
    return Motion(across, down, forward, across, down)


def logged_poses(rows: pa.Table, frames: int) -> np.ndarray:
    """(frames, 6). An angle that a game never logs, such as roll, is fixed."""
    poses = np.column_stack([column(rows, name, frames) for name in POSE_COLUMNS])
    poses[:, 4:][:, np.isnan(poses[:, 4:]).all(axis=0)] = 0 * poses[:, 3:4]
    return poses


def at_every_frame(poses: np.ndarray, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """Fill in a log of a lower rate than the video's, whether it leaves rows out or repeats them; and say where."""
    missing = np.isnan(poses[:, 3])
    repeated = np.append(False, ~np.nan_to_num(np.diff(poses, axis=0)).any(axis=1) & ~missing[:-1]) & ~missing

    def short(flags: np.ndarray) -> np.ndarray:
        starts, ends = runs(flags).T
        lengths = np.zeros(len(flags))
        lengths[flags] = np.repeat(ends - starts, ends - starts)
        return flags & (lengths < tuning.SLOWEST_LOG_S * fps)

    gaps = short(missing)
    # A game that is slower than its capture repeats some rows too, and its picture with them.
    if short(repeated).sum() >= tuning.HELD_ROWS * np.count_nonzero(~repeated & ~missing):
        gaps |= short(repeated)
    if not gaps.any() or len(known := np.flatnonzero(~missing & ~gaps)) < 2:
        return poses, np.zeros(len(poses), bool)
    from scipy.interpolate import PchipInterpolator  # slow to import, and most logs have no gap

    values, filled = poses[known], poses.copy()
    values[:, 3:] = np.unwrap(np.nan_to_num(values[:, 3:]), period=360, axis=0)
    filled[gaps] = PchipInterpolator(known, np.nan_to_num(values), extrapolate=False)(np.flatnonzero(gaps))
    filled[:, np.isnan(poses).all(axis=0)] = np.nan
    return filled, gaps


def pose_motion(poses: np.ndarray) -> Motion:
    steps = pose_steps(poses)
    held = ~np.nan_to_num(steps).any(axis=0)
    repeats = held & ~np.roll(held, 1) & ~np.roll(held, -1)  # the game drew no new frame
    east, north, up, turn, tilt = (spread_over_repeats(values, repeats) for values in steps)
    heading = np.radians(poses[:, 3] + turn / 2)
    forward = east * np.cos(heading) + north * np.sin(heading)
    left = north * np.cos(heading) - east * np.sin(heading)
    pitch = np.radians(poses[:, 4])  # a camera that looks down sees its travel as a shift, and not as a zoom
    forward, up = forward * np.cos(pitch) + up * np.sin(pitch), up * np.cos(pitch) - forward * np.sin(pitch)
    travel = np.hypot(east, north)
    noise = tuning.TRAVEL_NOISE * float(np.median(travel[travel > 0])) if (travel > 0).any() else 1.0
    angles = (Speed(values, tuning.ANGLE_NOISE_DEG) for values in (turn, tilt))
    return Motion(*angles, *(Speed(values, noise) for values in (forward, left, up)))


def pose_steps(poses: np.ndarray) -> np.ndarray:
    """The change of x, y, z, yaw and pitch from each frame to the next, (5, frames)."""
    steps = np.diff(poses.T[:5], axis=1, append=np.nan)
    steps[3:] = (steps[3:] + 180) % 360 - 180
    return steps


def spread_over_repeats(steps: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Share the jump that follows repeated frames evenly among the steps that it stands for."""
    group = np.cumsum(~repeats) - ~repeats
    return (np.bincount(group, steps) / np.bincount(group))[group]


# What the picture did between each frame and the next.


@dataclass(frozen=True)
class Scene:
    """Element k covers frame k to k + 1, like an input row."""

    timeline: Timeline
    motion: Motion
    moving: np.ndarray  # the view as a whole moves, not just something in it
    coherence: np.ndarray  # the share of the picture that follows the motion
    still: np.ndarray  # nothing in it changes, and it is not blank
    decoded: np.ndarray  # by block, not by frame

    @cached_property
    def is_clear(self) -> np.ndarray:
        """By block: around it, enough of the picture follows the motion."""
        around = np.ones(2 * round(tuning.JOIN_S / self.timeline.block_s) + 1)
        moves = np.hypot(np.hypot(self.motion.turn_left.values, self.motion.tilt_up.values), self.motion.forward.values)
        weights = moves * self.timeline.fps > tuning.MOVING_PX_PER_S
        total, count = (
            np.convolve(self.timeline.means(values), around)[len(around) // 2 :][: self.timeline.blocks]
            for values in (self.coherence * weights, weights)
        )
        return total > tuning.MIN_COHERENCE * count

    @classmethod
    def read(cls, picture: pa.Table, fps: float) -> "Scene":
        def steps(name: str) -> np.ndarray:
            return np.append(column(picture, name, len(picture))[1:], np.nan)

        repeats = steps("is_duplicate") == 1
        x, y, zoom, coherence = (steps(name) for name in ("shift_x", "shift_y", "zoom", "coherence"))
        moving = (np.sqrt(x**2 + y**2 + zoom**2) * fps > tuning.MOVING_PX_PER_S) & (coherence >= tuning.MIN_COHERENCE)
        motion = flow_motion(*(spread_over_repeats(values, repeats) for values in (x, y, zoom)))
        timeline = Timeline(len(picture), fps)
        decoded = timeline.split(np.isfinite(column(picture, "is_still", len(picture)))).max(axis=1)
        still = (steps("is_still") == 1) & (steps("is_blank") == 0)
        return cls(timeline, motion, moving | repeats, np.nan_to_num(coherence), still, decoded)


# Pair each motion that a log records with the motion of the view that it should cause.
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
