"""Hold the normals' colours to the normals that depth and pose give, and name the axes that they are in."""

from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.model.mapping import directions
from gamerec_platform.steps.audit.others.verdict import KEPT_OUT, OtherOptions, OtherVerdict
from gamerec_platform.steps.audit.reprojection import Camera, camera_axes
from gamerec_platform.steps.tracks import DEPTH_GRID, TRACK_SIZE, Tracks

PATCH = 5  # A plane is fitted to so many cells a side, since one cell's depth is too coarse for a slope.
UNIT_WITHIN = 0.3  # A colour that is further from a unit vector is sky, or a blend of two surfaces.
CAMERA, WORLD = "camera", "world"
WAYS = {
    CAMERA: (("right", "left"), ("down", "up"), ("forward", "backward")),
    WORLD: (("+x", "−x"), ("+y", "−y"), ("+z", "−z")),
}
COLOURS = ("red", "green", "blue")


class Reading(NamedTuple):
    space: str
    axes: tuple[int, ...]  # Red, green and blue each hold this axis of the space, counted from 1 and signed.

    def words(self, colour: int) -> str:
        return WAYS[self.space][abs(self.axes[colour]) - 1][self.axes[colour] < 0]

    def __str__(self) -> str:
        ways = ", ".join(f"{name} is {self.words(colour)}" for colour, name in enumerate(COLOURS))
        return f"the {self.space}'s frame: {ways}"


# No layout declares the axes of its normals, so each of these passes: the pose's, OpenGL's, DirectX's and OpenCV's.
USUAL = [Reading(WORLD, (1, 2, 3)), *(Reading(CAMERA, axes) for axes in ((1, -2, -3), (1, 2, -3), (1, 2, 3)))]
ALL_AXES = [axes for order in permutations((1, 2, 3)) for axes in product(*((axis, -axis) for axis in order))]


class Truth(NamedTuple):
    """What the session's proved frames say, at the first frame of each block."""

    frames: np.ndarray
    depth_grids: np.ndarray
    camera: Camera
    angles_deg: np.ndarray  # Yaw, pitch and roll; NaN without a pose.
    world_axes: str | None


def with_axes(verdict: OtherVerdict, colours: pa.Table, truth: Truth | None, options: OtherOptions) -> OtherVerdict:
    """Return the verdict with a finding that names the axes of the normals, or says that they are not known."""
    agrees = _agreeing_patches(colours, truth, options) if truth else {}
    best = max(agrees, key=lambda each: agrees[each].sum(), default=None)
    if best is None or agrees[best].mean() < options.explained_share:
        cause = "No choice of axes makes them agree with the depth" if best else "It takes proved depth to check them"
        note = Finding("info", Code.NORMALS_AXES, f"The axes of the normals are not confirmed. {cause}.")
        return replace(verdict, findings=[*verdict.findings, note])
    usual = max((each for each in USUAL if each in agrees), key=lambda each: agrees[each].sum())
    # Level ground looks the same with a level axis flipped, so only the patches on which the two differ can tell.
    wins, losses = (agrees[best] & ~agrees[usual]).mean(), (agrees[usual] & ~agrees[best]).mean()
    if wins < max(options.telling_share, options.refuting_ratio * losses):
        note = Finding("info", Code.NORMALS_AXES, f"The normals agree with the depth in {usual}.")
        return replace(verdict, findings=[*verdict.findings, note], axes=str(usual))
    meant = min((each for each in USUAL if each.space == best.space), key=lambda each: len(_differing(each, best)))
    fix = " and ".join(f"make {COLOURS[colour]} {meant.words(colour)}" for colour in _differing(meant, best))
    message = f"The normals have a flipped or swapped axis. They are in {best}.{KEPT_OUT}{TO_MEND}{fix}."
    return replace(verdict, faults=[*verdict.faults, Finding("warning", Code.NORMALS_AXES, message)])


def _differing(one: Reading, other: Reading) -> list[int]:
    return np.flatnonzero(np.not_equal(one.axes, other.axes)).tolist()


def _agreeing_patches(colours: pa.Table, truth: Truth, options: OtherOptions) -> dict[Reading, np.ndarray]:
    """Flag, for each reading, the flat patches whose colour is their normal."""
    _, seen_at, known_at = np.intersect1d(colours["frame"].to_numpy(), truth.frames, return_indices=True)
    if not len(seen_at):
        return {}
    every = -(-len(seen_at) // options.most_frames)
    seen_at, known_at = seen_at[::every], known_at[::every]
    grids = np.frombuffer(b"".join(colours["colours"].to_pylist()), np.uint8).reshape(-1, *DEPTH_GRID[::-1], 3)
    inner = slice(PATCH // 2, -(PATCH // 2))
    seen = grids[seen_at, inner, inner] / 127.5 - 1
    lengths = np.linalg.norm(seen, axis=-1, keepdims=True)
    normals, is_flat = _planes(truth.depth_grids[known_at], truth.camera, options)
    used = is_flat & (np.abs(lengths[..., 0] - 1) < UNIT_WITHIN)
    if used.sum() < options.min_patches:
        return {}
    spaces = {CAMERA: normals}
    if truth.world_axes:
        in_ours = normals @ camera_axes(*np.radians(truth.angles_deg[known_at].T))[:, None]
        spaces[WORLD] = in_ours @ directions(truth.world_axes)
    seen, least = (seen / lengths.clip(1e-6))[used], np.cos(np.radians(options.same_within_deg))
    return {
        Reading(space, axes): (seen * own[:, np.abs(axes) - 1]) @ np.sign(axes) > least
        for space, own in ((space, vectors[used]) for space, vectors in spaces.items())
        for axes in ALL_AXES
    }


def _planes(grids: np.ndarray, camera: Camera, options: OtherOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's normal as right, down and forward, and whether the patch is flat.

    On a plane, the inverse of the depth is linear in the picture's coordinates, and its three factors are the normal.
    """
    assert camera.encoding
    (focal, centre), correction = camera.lens, camera.correction
    middles = [(np.arange(cells) + 0.5) * size / cells for cells, size in zip(DEPTH_GRID, TRACK_SIZE, strict=True)]
    x, y = ((middles[axis] - centre[axis]) / focal[axis] for axis in (0, 1))
    upright = (np.flip(grid, correction.depth_flips) for grid in Tracks.codes(grids))
    codes = [correction.depth_place.taken(grid, np.nan) for grid in upright]
    distances = correction.distances(np.array(codes), camera.encoding, x**2 + y[:, None] ** 2)
    nearness = 1 / np.where(np.isfinite(distances) & (distances > 0), distances, np.nan)
    patches = sliding_window_view(nearness, (PATCH, PATCH), axis=(1, 2))
    steps, inner = np.arange(PATCH) - PATCH // 2, slice(PATCH // 2, -(PATCH // 2))
    mean = patches.mean(axis=(3, 4))
    across, down = (patches.mean(axis=axis) @ steps / (steps @ steps) for axis in (3, 4))
    misfit = patches.var(axis=(3, 4)) - (across**2 + down**2) * steps.var()
    by_x, by_y = across / (x[1] - x[0]), down / (y[1] - y[0])
    normals = -np.stack([by_x, by_y, mean - by_x * x[inner] - by_y * y[inner, None]], axis=-1)
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True), misfit < (options.flat_within * mean) ** 2
