"""The camera's motion from frame to frame, as the picture, the pose and the input each tell it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column, largest_around, moving_mean, pose_steps, runs, shifted
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.stored import block_frames


@dataclass(frozen=True)
class Timeline:
    frames: int
    fps: float
    options: Options
    cuts: np.ndarray | None = None  # The blocks in which the picture cuts.
    faint: np.ndarray | np.bool_ = np.False_  # The blocks in which the picture is too faint to accuse another stream.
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

    @property
    def proving_nats(self) -> float:
        """What it takes to prove a fault. It grows with the length, so that a sound session's risk does not."""
        return math.log(self.blocks) + self.options.false_fault_nats

    def tolerates(self, stream: str) -> np.ndarray:
        earliest, latest = self.options.limits(stream, self.fps)
        return (earliest <= self.lags) & (self.lags <= latest)

    def split(self, values: np.ndarray) -> np.ndarray:
        """Per-frame values as (blocks, frames in a block), the last block filled up with zeros."""
        return np.pad(values, (0, self.blocks * self.block - self.frames)).reshape(self.blocks, self.block)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.split(values).mean(axis=1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each block's value for each of its frames."""
        return np.repeat(values, self.block)[: self.frames]

    def span(self, first_block: int, end_block: int) -> tuple[int, int]:
        """The frames of a range of blocks."""
        return int(first_block * self.block), int(min(end_block * self.block, self.frames))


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


def at_every_frame(poses: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Fill in a log of a lower rate than the video's, whether it leaves rows out or repeats them; and say where."""
    missing = np.isnan(poses[:, 3])
    repeated = np.append(False, ~np.nan_to_num(np.diff(poses, axis=0)).any(axis=1) & ~missing[:-1]) & ~missing

    def short(flags: np.ndarray) -> np.ndarray:
        starts, ends = runs(flags).T
        lengths = np.zeros(len(flags))
        lengths[flags] = np.repeat(ends - starts, ends - starts)
        return flags & (lengths < timeline.options.slowest_log_s * timeline.fps)

    gaps = short(missing)
    # A game that is slower than its capture repeats some rows too, and its picture with them.
    if short(repeated).sum() >= timeline.options.held_rows * np.count_nonzero(~repeated & ~missing):
        gaps |= short(repeated)
    if not gaps.any() or len(known := np.flatnonzero(~missing & ~gaps)) < 2:
        return poses, np.zeros(len(poses), bool)
    from scipy.interpolate import PchipInterpolator  # slow to import, and most logs have no gap

    values, filled = poses[known], poses.copy()
    values[:, 3:] = np.unwrap(np.nan_to_num(values[:, 3:]), period=360, axis=0)
    filled[gaps] = PchipInterpolator(known, np.nan_to_num(values), extrapolate=False)(np.flatnonzero(gaps))
    filled[:, np.isnan(poses).all(axis=0)] = np.nan
    return filled, gaps


def pose_motion(poses: np.ndarray, options: Options) -> Motion:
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
    noise = options.travel_noise * float(np.median(travel[travel > 0])) if (travel > 0).any() else 1.0
    angles = (Speed(values, options.angle_noise_deg) for values in (turn, tilt))
    return Motion(*angles, *(Speed(values, noise) for values in (forward, left, up)))


def spread_over_repeats(steps: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Share the jump that follows repeated frames evenly among the steps that it stands for."""
    group = np.cumsum(~repeats) - ~repeats
    return (np.bincount(group, steps) / np.bincount(group))[group]


@dataclass(frozen=True)
class PictureMotion:
    """What the picture did. Element k covers frame k to k + 1, like an input row."""

    timeline: Timeline
    motion: Motion
    speed: np.ndarray  # in pixels of a thumbnail
    moving: np.ndarray  # the view as a whole moves, not just something in it
    coherence: np.ndarray  # the share of the picture that follows the motion
    change: np.ndarray  # in grey levels
    still: np.ndarray  # nothing in it changes, and it is not blank
    jumps: np.ndarray  # it changes or moves by more than in the steps around
    decoded: np.ndarray  # by block, not by frame

    @cached_property
    def is_clear(self) -> np.ndarray:
        """By block: around it, enough of the picture follows the motion."""
        total, count = self._while_moving(self.coherence)
        return total > tuning.MIN_COHERENCE * count

    @property
    def is_faint(self) -> np.ndarray:
        """By block: around it, the picture changes so little that a codec drops much of its motion, as at night."""
        (change, count), (coherence, _) = self._while_moving(self.change), self._while_moving(self.coherence)
        return (change < tuning.STILL_CHANGE * count) & (coherence < tuning.SHAKEN_COHERENCE * count)

    def _while_moving(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, around each block, the sum of these values in the frames that move, and the count of those."""
        timeline, weights = self.timeline, self.speed * self.timeline.fps > tuning.MOVING_PX_PER_S
        length = 2 * round(timeline.options.clear_around_s / timeline.block_s)
        return moving_mean(timeline.means(values * weights), length), moving_mean(timeline.means(weights), length)

    @classmethod
    def read(cls, picture: pa.Table, timeline: Timeline) -> "PictureMotion":
        def steps(name: str) -> np.ndarray:
            return np.append(column(picture, name, len(picture))[1:], np.nan)

        repeats, coherence, change = steps("is_duplicate") == 1, *np.nan_to_num([steps("coherence"), steps("change")])
        flow = [steps(name) for name in ("shift_x", "shift_y", "zoom")]
        is_fast = np.linalg.norm(flow, axis=0) * timeline.fps > tuning.MOVING_PX_PER_S
        moving = (is_fast & (coherence >= tuning.MIN_COHERENCE)) | repeats
        motion = flow_motion(*(spread_over_repeats(values, repeats) for values in flow))
        speed = np.linalg.norm([each.values for each in motion[:3]], axis=0)
        around, sizes = timeline.options.flicker_steps, np.nan_to_num(speed)
        jumps = change > np.maximum(tuning.JUMP_RATIO * largest_around(change, around), tuning.STILL_CHANGE)
        jumps |= sizes > np.maximum(
            2 * np.maximum(np.roll(sizes, 2), np.roll(sizes, -2)), timeline.options.leap_deg / 2
        )
        decoded = timeline.split(np.isfinite(column(picture, "is_still", len(picture)))).max(axis=1)
        still = (steps("is_still") == 1) & (steps("is_blank") == 0)
        return cls(timeline, motion, speed, moving, coherence, change, still, jumps, decoded)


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
