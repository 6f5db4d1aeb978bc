"""Measure how fast a camera moves and where it goes, in windows of a session or of a reference trajectory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import teleports


@dataclass(frozen=True)
class Trajectory:
    """One row a pose, with NaN where the pose is missing."""

    times_s: np.ndarray
    rotations: np.ndarray
    """3×3 matrices from the camera to the world. The first column is the direction of view, and for a session the
    others are left and up."""
    positions: np.ndarray | None


def measure_windows(trajectory: Trajectory, length: int, longest_step_s: float = np.inf) -> pa.Table:
    """A row for each whole window of `length` poses that has no gap and no teleport."""
    times_s, rotations, positions = trajectory.times_s, trajectory.rotations, trajectory.positions
    starts = np.arange(0, len(times_s) - length + 1, length)
    steps = starts[:, None] + np.arange(length - 1)

    turns = _rotation_vectors_deg(np.einsum("nji,njk->nik", rotations[:-1], rotations[1:]))  # in the camera's frame
    turned = np.linalg.norm(turns, axis=1)
    is_void = np.isnan(turned) | (np.diff(times_s) > longest_step_s)
    if positions is not None:
        moved = np.einsum("nji,nj->ni", rotations[:-1], np.diff(positions, axis=0))  # in the camera's frame
        is_void |= np.isnan(moved).any(axis=1) | teleports(positions)

    is_whole = ~is_void[steps].any(axis=1)
    starts, steps = starts[is_whole], steps[is_whole]
    elapsed_s = times_s[starts + length - 1] - times_s[starts]
    net_turn = turns[steps].sum(axis=1) / elapsed_s[:, None]
    columns = {
        "start_frame": starts,
        "end_frame": starts + length,
        "angular_rate_dps": turned[steps].sum(axis=1) / elapsed_s,
        "net_turn_dps": np.linalg.norm(net_turn, axis=1),
        "turn_right_dps": -net_turn[:, 2],
        "turn_up_dps": -net_turn[:, 1],
    }
    if positions is not None:
        velocity = moved[steps].sum(axis=1) / elapsed_s[:, None]
        displaced = np.linalg.norm(positions[starts + length - 1] - positions[starts], axis=1)
        columns["speed"] = np.linalg.norm(moved, axis=1)[steps].sum(axis=1) / elapsed_s
        columns["forward_speed"] = velocity[:, 0]
        columns["lateral_speed"] = np.linalg.norm(velocity[:, 1:], axis=1)
        columns["right_speed"], columns["up_speed"] = -velocity[:, 1], velocity[:, 2]
        # A lap cancels in the world's frame, and a spin on a straight path in the camera's. Both are travel.
        columns["net_speed"] = np.maximum(np.linalg.norm(velocity, axis=1), displaced / elapsed_s)
    return pa.table(columns)


def window_length(window_s: float, fps: float) -> int:
    return max(2, round(window_s * fps))


def _rotation_vectors_deg(turns: np.ndarray) -> np.ndarray:
    """Return each matrix's axis times its angle. Unlike the matrices, these add up to more than a half turn."""
    from scipy.spatial.transform import Rotation

    vectors, is_known = np.full((len(turns), 3), np.nan), np.isfinite(turns).all(axis=(1, 2))
    if is_known.any():
        vectors[is_known] = Rotation.from_matrix(turns[is_known]).as_rotvec(degrees=True)
    return vectors
