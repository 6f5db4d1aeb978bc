"""Measure a camera's speed and angular rate in windows, for a session or for a reference trajectory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import teleports


@dataclass(frozen=True)
class Trajectory:
    """One row a pose, with NaN where the pose is missing."""

    times_s: np.ndarray
    rotations: np.ndarray
    """3×3 matrices from the camera to the world. The first column is the direction of view."""
    positions: np.ndarray | None


def measure_windows(trajectory: Trajectory, length: int, longest_step_s: float = np.inf) -> pa.Table:
    """A row for each whole window of `length` poses that has no gap and no teleport."""
    times_s, rotations, positions = trajectory.times_s, trajectory.rotations, trajectory.positions
    starts = np.arange(0, len(times_s) - length + 1, length)
    steps = starts[:, None] + np.arange(length - 1)

    turned = _angles_deg(np.einsum("nji,njk->nik", rotations[:-1], rotations[1:]))
    is_void = np.isnan(turned) | (np.diff(times_s) > longest_step_s)
    if positions is not None:
        moved = np.einsum("nji,nj->ni", rotations[:-1], np.diff(positions, axis=0))  # in the camera's frame
        is_void |= np.isnan(moved).any(axis=1) | teleports(positions)

    is_whole = ~is_void[steps].any(axis=1)
    starts, steps = starts[is_whole], steps[is_whole]
    elapsed_s = times_s[starts + length - 1] - times_s[starts]
    columns = {
        "start_frame": starts,
        "end_frame": starts + length,
        "angular_rate_dps": turned[steps].sum(axis=1) / elapsed_s,
    }
    if positions is not None:
        velocity = moved[steps].sum(axis=1) / elapsed_s[:, None]
        columns["speed"] = np.linalg.norm(moved, axis=1)[steps].sum(axis=1) / elapsed_s
        columns["forward_speed"] = velocity[:, 0]
        columns["lateral_speed"] = np.linalg.norm(velocity[:, 1:], axis=1)
    return pa.table(columns)


def window_length(window_s: float, fps: float) -> int:
    return max(2, round(window_s * fps))


def _angles_deg(turns: np.ndarray) -> np.ndarray:
    """Unlike SciPy's rotations this lets NaN through, and unlike an arccosine it is exact for small angles."""
    sine = np.linalg.norm(turns - turns.transpose(0, 2, 1), axis=(1, 2)) / np.sqrt(8)
    cosine = (np.trace(turns, axis1=1, axis2=2) - 1) / 2
    return np.degrees(np.arctan2(sine, cosine))
