"""The camera's speed and angular rate in windows, and its turn for each count of the mouse; by pose or by picture."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from gamerec_platform.model.schemas import LOOK, LOOK_GAINS, MOTION_WINDOWS, POSE_COLUMNS, conform
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.declaration import AUDIT, Inputs, Step
from gamerec_platform.steps.motion.look import PICTURE, POSE, measure_look, posed_turns
from gamerec_platform.steps.motion.picture import SeenMotion, seen_motion
from gamerec_platform.steps.motion.windows import Trajectory, measure_windows, window_length
from gamerec_platform.steps.stored import EVIDENCE, scanned_evidence, stored_clock
from gamerec_platform.store.outputs import Result

MEASURED_SHARE, TRAVELLING_SHARE = 0.5, 0.1  # of a window: for an estimate, and for it to count as moving
NET_SHARE = 0.1  # If less of the parallax is left once it is added up, the camera went to and fro.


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


def seen_in(scan: Result, pixel_aspect: float = 1) -> SeenMotion:
    width, height = stored_clock(scan).picture_size
    return seen_motion(scanned_evidence(scan.tables), scan.facts["evidence_fps"], pixel_aspect * width / height)


def estimated_windows(
    frames: pa.Table, see: Callable[[], SeenMotion], fps: float, settings: MotionSettings
) -> pa.Table:
    """MOTION_WINDOWS from the picture, for the whole windows that lack a pose in some frame and hold no cut."""
    length = window_length(settings.window_s, fps)
    starts = np.arange(0, len(frames) - length + 1, length)
    inside = starts[:, None] + np.arange(length)
    is_wanted = np.asarray(frames["yaw_deg"].is_null())[inside].any(axis=1)
    is_wanted &= ~np.asarray(frames["follows_pause"].fill_null(False))[inside[:, 1:]].any(axis=1)
    is_wanted &= np.asarray(frames["is_aligned"].fill_null(True))[inside].all(axis=1)  # A salvage drops the others.
    if not is_wanted.any():
        return MOTION_WINDOWS.empty_table()
    seen, steps = see(), inside[is_wanted, :-1]
    is_measured = np.isfinite(seen.turn_deg[steps, 0]).mean(axis=1) >= MEASURED_SHARE
    steps = steps[is_measured]
    turn_dps, travel = seen.turn_deg[steps] * fps, seen.travel[steps]
    net_travel = travel.mean(axis=1)
    shows_parallax = travel.any(axis=2).mean(axis=1) >= TRAVELLING_SHARE
    gets_anywhere = np.linalg.norm(net_travel, axis=1) >= NET_SHARE * np.linalg.norm(travel, axis=2).mean(axis=1)
    # Left and right are mistaken too often in fast play, so an estimate names no side.
    columns = {
        "start_frame": steps[:, 0],
        "end_frame": steps[:, 0] + length,
        "angular_rate_dps": np.nanmean(np.linalg.norm(turn_dps, axis=2), axis=1),
        "net_turn_dps": np.linalg.norm(np.nanmean(turn_dps, axis=1), axis=1),
        "forward_speed": net_travel[:, 2],
        "lateral_speed": np.linalg.norm(net_travel[:, :2], axis=1),
        "seems_moving": shows_parallax & gets_anywhere,
    }
    return conform(MOTION_WINDOWS, columns, session_id=frames["session_id"][0].as_py())


def look_tables(frames: pa.Table, audit: pa.Table, see: Callable[[], SeenMotion], fps: float) -> dict[str, pa.Table]:
    """Return LOOK_GAINS and LOOK. Both are empty unless the input's lag is measured and some frame is proved."""
    (verdict,) = audit.to_pylist()
    if verdict["input_lag_frames"] is None or not verdict["proved_s"]:
        return {"look_gains": LOOK_GAINS.empty_table(), "look": LOOK.empty_table()}
    if verdict["has_pose"]:
        turns, witness = posed_turns(frames, verdict["pose_lag_frames"] or 0), POSE
    else:
        turns, witness = see().look_deg, PICTURE
    look, gains = measure_look(frames, turns, witness, verdict["input_lag_frames"], fps), dict[str, float]()
    for axis, gain in zip("xy", look.mouse, strict=True):
        if gain:
            gains |= {f"deg_per_count_{axis}": gain.degrees, f"deg_per_count_{axis}_error": gain.error}
    return {
        "look_gains": pa.Table.from_pylist([gains | {"session_id": verdict["session_id"]}], LOOK_GAINS),
        "look": pa.table([pa.array(axis, pa.float32(), from_pandas=True) for axis in look.degrees.T], LOOK),
    }


def _run(inputs: Inputs) -> Result:
    frames, scan, settings = inputs["frame_tables"].table("frames"), inputs[EVIDENCE], inputs.settings.motion
    see, fps = cache(lambda: seen_in(scan.read(), inputs["frame_tables"].facts["pixel_aspect"])), scan.facts["fps"]
    windows = motion_windows(frames, fps, settings)
    if frames["yaw_deg"].null_count and "pose" not in scan.facts["unchecked"]:
        windows = pa.concat_tables([windows, estimated_windows(frames, see, fps, settings)]).sort_by("start_frame")
    return Result({"motion_windows": windows} | look_tables(frames, inputs[AUDIT].table("audits"), see, fps))


STEP = Step[Inputs](
    name="camera_motion",
    version=4,
    description="The camera's speed and angular rate in windows of a few seconds, and its turn for one count.",
    needs=(EVIDENCE, AUDIT, "frame_tables"),
    takes="kept",
    settings=lambda inputs: inputs.settings.motion.window_s,
    writes={"motion_windows": MOTION_WINDOWS, "look_gains": LOOK_GAINS},
    run=_run,
    previews=lambda output: {"preview": output.table("motion_windows")},
)
