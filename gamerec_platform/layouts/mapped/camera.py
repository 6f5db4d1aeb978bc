"""A mapped pose and lens, in our conventions and at the video's frames."""

from functools import reduce

import numpy as np

from gamerec_platform.layouts.axes import matrix_angles, pose_rows, usual_lens
from gamerec_platform.layouts.mapped.rows import Fields, Rows
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.mapping import Lens, Pose, directions
from gamerec_platform.model.recording import Clock, Intrinsics, PoseLog

SKEW = 0.05  # a matrix or a quaternion that is further than this from a rotation is none
MOST_TILT = 0.3  # the mean sine of the angle between the camera's right-hand axis and the level
# In frames: a row this near is the frame's own, and between two rows this close the pose is interpolated.
OWN_WITHIN, BETWEEN_WITHIN = 0.1, 1.5
JUMP_STEPS = 20  # times a brisk step: a cut or a teleport, across which nothing is interpolated


def pose_fields(pose: Pose) -> Fields:
    fields = Fields("pose")
    for name in ("matrix", "quaternion", "euler", "position"):
        given = getattr(pose, name)
        fields.add(name, given, "numbers" if len(given) == 1 else "number")
    return fields


def read_pose(session: Session, pose: Pose) -> PoseLog | None:
    if not (rows := session.rows(pose, pose_fields(pose), may_skip=True)):
        return None
    turns, positions = as_logged(rows, pose)
    is_pose = np.isfinite(turns).all(axis=(1, 2))
    if is_bent := int((~is_pose & _is_given(rows, pose)).sum()):
        kind = "matrix" if pose.matrix else "quaternion"
        words = f"no rotation in {is_bent:,} of its {len(rows):,} rows"
        if is_bent > is_pose.sum():
            raise ContentError(rows.path, f"has {words}; see to pose.{kind} and pose.order")
        session.files.warn(Code.IMPOSSIBLE_NUMBER, f"{rows.path} has {words}. Those poses are null.")
    if pose.position and (lacking := int((is_pose & np.isnan(positions).any(axis=1)).sum())):
        session.files.warn(Code.FIELD_MISSING, f"{rows.path} has no number for pose.position in {lacking:,} rows.")
    if rows.jump is not None:
        is_pose &= rows.frames < rows.jump
    turns, positions = in_our_axes(turns[is_pose], positions[is_pose], pose)
    if (np.linalg.det(turns) < 0).any():
        raise ContentError(
            rows.path,
            "has matrices that mirror, as pose.camera and pose.world read them; one axis points the other way",
        )
    if len(turns) and (turns[:, 2, 2].mean() < -SKEW or np.abs(turns[:, 2, 0]).mean() > MOST_TILT):
        message = f"With pose.world = {pose.world!r}, the camera of {rows.path} is mostly on its side or upside down."
        session.files.warn(Code.POSE_NOT_UPRIGHT, message)
    frames = rows.frames[is_pose]
    if rows.is_timed and len(frames):
        frames, turns, positions = at_frames(rows.times_s[is_pose], turns, positions, session.clock)
    units = session.positive("pose.units_per_metre", pose.units_per_metre) or session.files.title.units_per_metre
    return PoseLog(pose_rows(frames, positions / (units or 1), angles_of(turns)), bool(units), pose.world)


def _is_given(rows: Rows, pose: Pose) -> np.ndarray:
    """An exporter with no pose to give writes nulls or zeros."""
    if pose.euler:
        return np.zeros(len(rows), bool)
    values = rows.numbers("matrix", 9, 12, 16) if pose.matrix else rows.numbers("quaternion", 4)
    return np.isfinite(values).all(axis=1) & values[:, :9].any(axis=1)


def as_logged(rows: Rows, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """(rows, 3, 3) and (rows, 3), with NaN for what is no rotation and where there is no position."""
    from scipy.spatial.transform import Rotation

    turns = np.full((len(rows), 3, 3), np.nan)
    positions = rows.numbers("position", 3) if pose.position else np.full((len(rows), 3), np.nan)
    with np.errstate(all="ignore"):
        if pose.matrix:
            values = rows.numbers("matrix", 9, 12, 16)
            height, width = {9: (3, 3), 12: (3, 4), 16: (4, 4)}[values.shape[1]]
            matrix = (
                values.reshape(-1, width, height).mT if pose.order == "columns" else values.reshape(-1, height, width)
            )
            unit = matrix[:, :3, :3] / np.linalg.norm(matrix[:, :3, :3], axis=1, keepdims=True)
            is_turn = (np.abs(unit.mT @ unit - np.eye(3)) < SKEW).all(axis=(1, 2))
            is_turn &= (np.abs(matrix[:, 3:, :3]) < SKEW).all(axis=(1, 2))
            turns[is_turn], positions = (
                unit[is_turn],
                matrix[:, :3, 3] if width == 4 and not pose.position else positions,
            )
        elif pose.quaternion:
            values = rows.numbers("quaternion", 4)
            if (is_turn := np.abs(np.linalg.norm(values, axis=1) - 1) < SKEW).any():
                turns[is_turn] = Rotation.from_quat(
                    np.roll(values[is_turn], -(pose.order == "wxyz"), axis=1)
                ).as_matrix()
        else:
            values = rows.numbers("euler", len(pose.order or ""))
            turns = _from_euler(pose.order or "", values if pose.radians else np.radians(values))
    return turns, positions


def _from_euler(order: str, radians: np.ndarray) -> np.ndarray:
    """As SciPy's, which takes ten times as long and refuses NaN."""
    turns = np.zeros((len(order), len(radians), 3, 3))
    for turn, axis, angles in zip(turns, map("xyz".index, order.lower()), radians.T, strict=True):
        one, other = (axis + 1) % 3, (axis + 2) % 3
        turn[:, axis, axis], turn[:, one, one], turn[:, other, one] = 1, np.cos(angles), np.sin(angles)
        turn[:, other, other], turn[:, one, other] = turn[:, one, one], -turn[:, other, one]
    return reduce(np.matmul, turns if order.isupper() else turns[::-1])


def in_our_axes(turns: np.ndarray, positions: np.ndarray, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix's columns are the camera's right, forward and up."""
    if pose.direction == "world_to_camera":
        turns, positions = turns.mT, -(turns.mT @ positions[..., None])[..., 0]
    world = directions(pose.world)
    return world @ turns @ directions(pose.camera).T, positions @ world.T


def angles_of(turns: np.ndarray) -> np.ndarray:
    return matrix_angles(turns[..., 0], turns[..., 2], -turns[..., 1])


def at_frames(times_s: np.ndarray, turns: np.ndarray, positions: np.ndarray, clock: Clock) -> tuple[np.ndarray, ...]:
    """A log that is slower than the video gives poses only to the frames nearest to its rows."""
    starts_s = clock.edges_s[:-1]
    after = np.searchsorted(times_s, starts_s, side="right")
    before, after = (after - 1).clip(0), after.clip(max=len(times_s) - 1)
    since, until = (starts_s - times_s[before]) * clock.fps, (times_s[after] - starts_s) * clock.fps
    nearest, away = np.where(np.abs(since) <= np.abs(until), before, after), np.minimum(np.abs(since), np.abs(until))
    is_between = (away > OWN_WITHIN) & (after > before) & (since + until <= BETWEEN_WITHIN)
    values = np.hstack([turns.reshape(-1, 9), positions])
    steps = values[after] - values[before]
    for sizes in (np.linalg.norm(np.nan_to_num(step), axis=1) for step in (steps[:, :9], steps[:, 9:])):
        is_between &= sizes <= JUMP_STEPS * np.quantile(sizes[sizes > 0] if sizes.any() else sizes, 0.95)
    # Over so short a step, the line between two rotations stays on their arc.
    between = values[before] + steps * (since / (since + until).clip(1e-9))[:, None]
    frames = np.flatnonzero(is_between | (away <= 0.5))
    values = np.where(is_between[:, None], between, values[nearest])[frames]
    return frames, values[:, :9].reshape(-1, 3, 3), values[:, 9:]


def read_lens(session: Session, lens: Lens) -> tuple[Intrinsics | None, np.ndarray | None]:
    fields, frames = Fields("intrinsics"), np.zeros(1, int) - 1
    values = {name: session.value(f"intrinsics.{name}", given) for name, given in lens.values.items()}
    for name, given in values.items():
        fields.add(name, given)
    if fields.wanted:
        if not (rows := session.rows(lens, fields, may_skip=True)):
            return None, None
        frames = session.clock.frame_at(rows.times_s + rows.is_timed * 0.5 / session.clock.fps)
        values |= {name: rows.numbers(name, 1)[:, 0] for name in fields.named if name in values}
    if any(value is None for value in values.values()):
        return None, None
    width, height = session.clock.picture_size
    given = [session.positive(f"intrinsics.{name}", getattr(lens, name)) for name in ("width", "height")]
    scale = given[0] / width if given[0] else given[1] / height if given[1] else 1
    size = given[0] or width * scale, given[1] or height * scale
    with np.errstate(all="ignore"):
        for axis, side in zip("xy", size, strict=True):
            if f"fov_{axis}" in values:
                view = values[f"fov_{axis}"] if lens.radians else np.radians(values[f"fov_{axis}"])
                values.setdefault(f"f{axis}", side / 2 / np.tan(view / 2))
    aspect = 1 if all(given) else session.files.picture.pixel_aspect
    fx = values["fx"] if "fx" in values else values["fy"] / aspect
    fy = values["fy"] if "fy" in values else values["fx"] * aspect
    lenses = np.array(
        np.broadcast_arrays(fx, fy, values.get("cx", size[0] / 2), values.get("cy", size[1] / 2), frames)[:4]
    )
    lenses = lenses * np.tile(np.divide((width, height), size), 2)[:, None]
    found = usual_lens(lenses, frames, session.clock)
    if found[0] is None:
        session.files.warn(Code.IMPOSSIBLE_NUMBER, "The intrinsics give no focal length above 0, and are null.")
    return found
