"""How far the hand turns the camera: degrees for each count of the mouse, and the turn that each row commands."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import DEAD_ZONE, column, cuts, logged_poses, pose_steps, shifted
from gamerec_platform.steps.stored import block_frames

FEWEST_BLOCKS = 5  # Fewer blocks in which the hand moves give no gain.
STEADY_SHARE = 0.6  # A gain is steady if it explains this share of those blocks.
MEDIAN_ERROR = 1.86  # The standard error of a median, in median absolute deviations over the root of the count.


class Witness(NamedTuple):
    """What tells how the camera turned, and how far that can be trusted."""

    within: float  # A gain explains a block if it is off by no more than this share.
    least_deg: float  # A smaller turn in a block is lost in the noise.


POSE, PICTURE = Witness(within=0.1, least_deg=0.5), Witness(within=0.3, least_deg=2.0)


class Gain(NamedTuple):
    degrees: float  # For one unit of the hand. It is negative for an inverted axis.
    error: float  # One standard error.
    departs: np.ndarray  # The frames in which the camera turned otherwise, as it does behind a scope.


@dataclass(frozen=True)
class Look:
    mouse: tuple[Gain | None, ...]  # Across and down.
    degrees: np.ndarray  # (rows, 2): right and down, in the rows of the input. NaN where it is not known.


def posed_turns(frames: pa.Table, pose_lag: int) -> np.ndarray:
    """Return (frames, 2): the degrees by which the pose turns right and down from each picture to the next."""
    return shifted(-pose_steps(logged_poses(frames, len(frames)))[3:].T, pose_lag)


def measure_look(frames: pa.Table, turns: np.ndarray, witness: Witness, input_lag: int, fps: float) -> Look:
    """`turns` is as `posed_turns` gives it. Only proved frames at the usual lens have a say."""
    count = len(frames)
    is_zoomed = column(frames, "is_zoomed", count) == 1
    counts = (column(frames, "is_proved", count) == 1) & ~is_zoomed & ~np.roll(cuts(frames), -1)
    turns = np.where(counts[:, None], turns, np.nan)
    mouse = np.array([column(frames, name, count) for name in ("mouse_dx", "mouse_dy")])
    stick = np.array([column(frames, "right_stick_x", count), -column(frames, "right_stick_y", count)])
    pushed = stick * (np.hypot(*stick) > DEAD_ZONE) * column(frames, "duration_s", count)

    gains, degrees = [], np.full((count, 2), np.nan)
    for axis in (0, 1):
        on_time = (shifted(hand[axis], input_lag) for hand in (mouse, pushed))
        by_mouse, by_stick = (_gain(hand, turns[:, axis], witness, fps) for hand in on_time)
        gains.append(by_mouse)
        # Where both are in use, the rows that the other one turned depart from this gain.
        gain, hand = (by_mouse, mouse) if by_mouse else (by_stick, pushed)
        if gain:
            is_unknown = shifted(gain.departs | is_zoomed, -input_lag) == 1
            degrees[:, axis] = np.where(is_unknown, np.nan, gain.degrees * hand[axis])
    return Look(tuple(gains), degrees)


def _gain(hand: np.ndarray, turn: np.ndarray, witness: Witness, fps: float) -> Gain | None:
    """Return None unless one gain holds for most of the blocks in which the hand moves, slow and fast alike."""
    blocks = np.arange(len(hand)) // block_frames(fps)
    is_known = np.isfinite(hand) & np.isfinite(turn)
    moved, turned = (np.bincount(blocks, np.where(is_known, values, 0)) for values in (hand, turn))
    is_telling = (np.abs(turned) >= witness.least_deg) & (moved != 0)
    if is_telling.sum() < FEWEST_BLOCKS:
        return None
    ratios = turned[is_telling] / moved[is_telling]
    degrees = float(np.quantile(ratios, 0.5, weights=np.abs(moved[is_telling]), method="inverted_cdf"))
    departs = np.abs(turned - degrees * moved) > witness.within * np.abs(degrees * moved) + witness.least_deg / 2
    # A hand that moves while the camera does not turn speaks against the gain too.
    is_tested = is_telling | (np.abs(degrees * moved) >= witness.least_deg)
    if 1 - departs[is_tested].mean() < STEADY_SHARE:
        return None
    error = MEDIAN_ERROR * np.median(np.abs(ratios - degrees)) / np.sqrt(len(ratios))
    return Gain(degrees, float(error), departs[blocks])
