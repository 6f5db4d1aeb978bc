"""Camera motion of one session."""

import numpy as np
import pyarrow as pa

from gamerec_platform.motion.windows import Trajectory, measure_windows, window_length
from gamerec_platform.scanned import EVIDENCE
from gamerec_platform.schemas import conform
from gamerec_platform.schemas.session_tables import MOTION_WINDOWS, POSE_COLUMNS
from gamerec_platform.settings.analysis import MotionSettings
from gamerec_platform.steps import Inputs, Step
from gamerec_platform.store.outputs import Result


def motion_windows(frames: pa.Table, fps: float, settings: MotionSettings) -> pa.Table:
    """MOTION_WINDOWS for one session's frames. A pose that never has a position gives null speeds."""
    from scipy.spatial.transform import Rotation

    if frames["yaw_deg"].null_count == len(frames):
        return MOTION_WINDOWS.empty_table()
    numbers = frames["frame"].to_numpy()
    poses = np.full((numbers.max() + 1, len(POSE_COLUMNS)), np.nan)
    poses[numbers] = np.column_stack([frames[name].cast(pa.float64()).to_numpy() for name in POSE_COLUMNS])
    poses[np.isinf(poses)] = np.nan
    positions, angles = poses[:, :3], poses[:, 3:] * (1, -1, 1)  # Pitch is up, and a turn about left is down.
    angles[:, np.isnan(angles).all(axis=0)] = 0  # An angle that a game never logs, such as roll, is fixed.

    has_angles = ~np.isnan(angles).any(axis=1)
    rotations = np.full((len(poses), 3, 3), np.nan)
    rotations[has_angles] = Rotation.from_euler("ZYX", angles[has_angles], degrees=True).as_matrix()
    trajectory = Trajectory(np.arange(len(poses)) / fps, rotations, None if np.isnan(positions).all() else positions)
    windows = measure_windows(trajectory, window_length(settings.window_s, fps))
    return conform(MOTION_WINDOWS, windows, session_id=frames["session_id"][0].as_py())


def _run(inputs: Inputs) -> Result:
    frames, fps = inputs["frame_tables"].table("frames"), inputs[EVIDENCE].facts["fps"]
    return Result({"motion_windows": motion_windows(frames, fps, inputs.settings.motion)})


STEP = Step(
    name="camera_motion",
    version=1,
    description="The camera's speed and angular rate in windows of a few seconds.",
    needs=(EVIDENCE, "frame_tables"),
    takes="kept",
    settings=lambda inputs: inputs.settings.motion.window_s,
    writes={"motion_windows": MOTION_WINDOWS},
    run=_run,
    previews=lambda output: {"preview": output.table("motion_windows")},
)
