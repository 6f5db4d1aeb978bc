"""When the camera moves, and when the hand does."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import DEAD_ZONE, column, moving_mean
from gamerec_platform.model.schemas import POSE_COLUMNS
from gamerec_platform.steps import tuning

TURNING_A_SECOND = 10.0  # In degrees, or in pixels of a thumbnail, which are about as large. A view sways by less.


@dataclass(frozen=True)
class View:
    """Element k leads to frame k."""

    rests: np.ndarray
    change: np.ndarray
    leaps: np.ndarray  # the pose does
    turns: np.ndarray

    @classmethod
    def of(cls, picture: pa.Table, rows: pa.Table, fps: float) -> Self:
        x, y, zoom, coherence, change = (
            column(picture, name, len(rows)) for name in ("shift_x", "shift_y", "zoom", "coherence", "change")
        )
        moves = (np.sqrt(x * x + y * y + zoom * zoom) * fps > tuning.MOVING_PX_PER_S) & (
            coherence >= tuning.MIN_COHERENCE
        )
        steps = np.abs(np.diff([column(rows, name, len(rows)) for name in POSE_COLUMNS[:5]], prepend=np.nan))
        turn = np.fmax(np.minimum(steps[3], 360 - steps[3]), steps[4])
        travel = np.nan_to_num(steps[:3]).sum(axis=0)
        brisk = np.quantile(travel[travel > 0], 0.75) if travel.any() else 0
        by_pose = (turn * fps > tuning.MOVING_PX_PER_S) | (travel > tuning.SOME * brisk)
        rests = ~np.where(np.isnan(turn), moves | np.isnan(change), by_pose)
        turns = np.where(np.isnan(turn), np.hypot(x, y) * moves, turn) * fps > TURNING_A_SECOND
        return cls(rests, change, turn > tuning.JUMP_DEG / 4, turns)


def steering(rows: pa.Table, fps: float) -> np.ndarray:
    """Where the hand moves the mouse or the right stick by more than a tremor."""
    mouse = moving_mean(np.nan_to_num(np.hypot(rows["mouse_dx"].to_numpy(), rows["mouse_dy"].to_numpy())), fps / 6)
    stick = np.hypot(rows["right_stick_x"].to_numpy(), rows["right_stick_y"].to_numpy())
    return (mouse > tuning.SOME * np.median(mouse[mouse > 0]) if mouse.any() else False) | (stick > DEAD_ZONE)
