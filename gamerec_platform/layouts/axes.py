"""Each source's camera as ours: right-handed, z up, yaw counter-clockwise from +x, pitch up, roll to the right."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.mapping import directions
from gamerec_platform.model.recording import Clock, Intrinsics
from gamerec_platform.model.schemas import POSE_COLUMNS

MAX_ANGLE_DEG = 1e7  # a yaw that is never wrapped grows for hours, but not to this


def to_world(vectors: np.ndarray, axes: str) -> np.ndarray:
    ours = directions(axes)
    return vectors[:, np.abs(ours).argmax(axis=1)] * ours.sum(axis=1)


def engine_angles(yaw_pitch_roll: np.ndarray, axes: str) -> np.ndarray:
    """Degrees as Unreal gives them (`lh_z_up`), Unity (`lh_y_up`), OpenGL (`RUB`) or we do (`RFU`)."""
    signs, ahead = {
        "lh_z_up": ((-1, 1, 1), 0),
        "lh_y_up": ((-1, -1, -1), 90),
        "RUB": ((1, 1, -1), 90),
        "RFU": ((1, 1, 1), 0),
    }[axes]
    return yaw_pitch_roll * signs + (ahead, 0, 0)


def matrix_angles(right: np.ndarray, up: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Yaw, pitch and roll in degrees, from the camera's axes in our world."""
    right, up, forward = (axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (right, up, -back))
    level = np.hypot(forward[:, 0], forward[:, 1])
    straight = level < 1e-4  # looking straight up or down, only the right-hand axis still tells the heading
    yaw = np.where(straight, np.arctan2(right[:, 0], -right[:, 1]), np.arctan2(forward[:, 1], forward[:, 0]))
    roll = np.where(straight, 0, np.arctan2(-right[:, 2], up[:, 2]))
    return np.degrees(np.column_stack([yaw, np.arctan2(forward[:, 2], level), roll]))


def infer_axes(right: np.ndarray, up: np.ndarray) -> str:
    """A camera is mostly upright: its up axis leans to the world's, and its right-hand axis stays level."""
    leaning = np.nanmean(up, axis=0) - np.nanmean(np.abs(right), axis=0)
    return "RUB" if leaning[1] > leaning[2] else "RFU"


def pose_rows(frames: np.ndarray, positions: np.ndarray, angles: np.ndarray) -> pa.Table:
    """NaN becomes null. An impossible angle is not wrapped into a likely one. Adding zero turns −0.0 into 0.0."""
    wrapped = np.where(np.abs(angles) > MAX_ANGLE_DEG, angles, (angles + 180) % 360 - 180)
    values = np.column_stack([positions, wrapped]) + 0.0
    columns = {name: pa.array(column, from_pandas=True) for name, column in zip(POSE_COLUMNS, values.T, strict=True)}
    return pa.table({"frame": frames, **columns})


def usual_lens(lenses: np.ndarray, frames: np.ndarray, clock: Clock) -> tuple[Intrinsics | None, np.ndarray | None]:
    """From (4, rows) of fx, fy, cx and cy. If a zoom changes it for a while, each frame's focal length over it too."""
    if np.isnan(lenses).all(axis=1).any():
        return None, None
    fx, fy, cx, cy = np.nanquantile(lenses, 0.5, axis=1, method="lower").tolist()
    if min(fx, fy) <= 0:
        return None, None
    inside, scales = (frames >= 0) & (frames < clock.frames) & (lenses[0] > 0), np.full(clock.frames, np.nan)
    scales[frames[inside]] = lenses[0, inside] / fx
    return Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy), scales if (np.abs(scales - 1) > 0).any() else None
