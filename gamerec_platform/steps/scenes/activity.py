"""When the camera moves, and when the hand does."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import DEAD_ZONE, column, moving_mean
from gamerec_platform.model.schemas import POSE_COLUMNS
from gamerec_platform.steps import tuning

TURNING_A_SECOND = 10.0  # In degrees, or in pixels of a thumbnail, which are about as large. A view sways by less.
SNAP_DEG = 11  # A camera that turns further in one step has moved to another shot.
TREMOR = 0.25  # A motion of less than this share of the usual one is no motion.
DEVICES = ("keys", "buttons", "pad_buttons")


@dataclass(frozen=True)
class View:
    """By the pose where there is one, and else by the picture. Element k leads to frame k."""

    rests: np.ndarray
    change: np.ndarray
    snaps: np.ndarray
    turns: np.ndarray  # Without a pose, a step to the side looks the same.
    travels: np.ndarray
    is_posed: np.ndarray
    sweeps: np.ndarray  # The picture itself moves briskly, whatever the pose says.

    @classmethod
    def of(cls, picture: pa.Table, rows: pa.Table, fps: float) -> Self:
        x, y, zoom, coherence, change = (
            column(picture, name, len(rows)) for name in ("shift_x", "shift_y", "zoom", "coherence", "change")
        )
        speed = np.sqrt(x * x + y * y + zoom * zoom) * fps * (coherence >= tuning.MIN_COHERENCE)
        moves = speed > tuning.MOVING_PX_PER_S
        steps = np.abs(np.diff([column(rows, name, len(rows)) for name in POSE_COLUMNS[:5]], prepend=np.nan))
        turn = np.fmax(np.minimum(steps[3], 360 - steps[3]), steps[4])
        travel, is_posed = np.nan_to_num(steps[:3]).sum(axis=0), np.isfinite(turn)
        brisk = np.quantile(travel[travel > 0], 0.75) if travel.any() else 0
        travels = np.where(is_posed, travel > TREMOR * brisk, moves & (np.abs(zoom) * fps > TURNING_A_SECOND))
        rests = ~np.where(is_posed, (turn * fps > tuning.MOVING_PX_PER_S) | travels, moves | np.isnan(change))
        turns = np.where(is_posed, turn, np.hypot(x, y) * moves) * fps > TURNING_A_SECOND
        return cls(rests, change, turn > SNAP_DEG, turns, travels, is_posed, speed > TURNING_A_SECOND)


def steering(rows: pa.Table, fps: float) -> np.ndarray:
    """Where the hand moves the mouse or the right stick by more than a tremor."""
    mouse = moving_mean(np.nan_to_num(np.hypot(rows["mouse_dx"].to_numpy(), rows["mouse_dy"].to_numpy())), fps / 6)
    stick = np.hypot(rows["right_stick_x"].to_numpy(), rows["right_stick_y"].to_numpy())
    return (mouse > TREMOR * np.median(mouse[mouse > 0]) if mouse.any() else False) | (stick > DEAD_ZONE)


def count_of(rows: pa.Table, lists: Collection[str] = DEVICES) -> np.ndarray:
    """How many names these columns hold in each row; by default, of what is held down."""
    return np.sum([pc.list_value_length(rows[name]).fill_null(0).to_numpy() for name in lists], axis=0)
