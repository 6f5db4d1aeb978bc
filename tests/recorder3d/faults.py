"""The streams that a recorder would save, and the faults that can be planted in them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from tests.recorder3d.play import Play, play
from tests.recorder3d.spec import RIGS
from tests.recorder3d.world import World

MOUSE_LOOK, TURNING = ("first", "orbit"), ("first", "orbit", "vehicle")
# Each fault, and the rigs on which the files prove it.
TIMING = {
    "depth-shift": RIGS,
    "pose-shift": RIGS,
    "pose-far-late": RIGS,
    "input-late": MOUSE_LOOK,
    "slip": TURNING,
    "pose-half-rate": RIGS,
    "pose-foreign": RIGS,
}
GEOMETRY = {
    "depth-upside-down": RIGS,
    "depth-mirrored": RIGS,
    "depth-inverse": RIGS,
    "depth-ray-length": TURNING,
    "yaw-radians": TURNING,
    "position-x100": RIGS,
    "focal-wrong": MOUSE_LOOK,
    "pitch-flipped": TURNING,
    "position-y-mirrored": RIGS,
}
# The same, for faults in rotation or position alone, and in a stretch.
PARTIAL = {
    "rotation-late": MOUSE_LOOK,
    "position-late": RIGS,
    "rotation-slip": MOUSE_LOOK,
    "position-slip": RIGS,
    "rotation-stuck": TURNING,
    "position-stuck": RIGS,
    "rotation-interpolated": MOUSE_LOOK,
    "pose-interpolated": RIGS,
    "picture-frozen": RIGS,
}
FAULTS = TIMING | GEOMETRY | PARTIAL
STRETCH_S = 7
PARTS = {"position": slice(0, 3), "rotation": slice(3, 6), "pose": slice(0, 6)}


@dataclass
class Streams:
    depth_states: np.ndarray  # the state whose depth each row holds
    pose: np.ndarray  # (frames, 6): x, y, z, yaw, pitch, roll
    input_frames: np.ndarray  # the interval whose input each row holds
    focal_px: float  # as declared
    lags: dict[str, int] = field(default_factory=dict)  # only those that are exact
    warp: Callable[[np.ndarray], np.ndarray] = lambda depth: depth
    frozen: range = range(0)  # the frames that all show the first of them
    why: str = "sound"


def streams(game: Play, world: World) -> Streams:
    """Cut the streams from a play, and plant its fault."""
    spec, k = game.spec, np.arange(game.spec.frames)
    latency = -round(spec.rng("latency").uniform(0.03, 0.06) * spec.fps) * ("latency" in spec.effects)
    if spec.fault == "input-late":
        latency = 0
    out = Streams(
        game.shown(k),
        game.views[game.shown(k), :6],
        k - latency,
        spec.size[0] / 2 / math.tan(math.radians(spec.fov_deg / 2)),
    )
    if spec.layout == "engine":
        out.lags |= {"depth": 0, "pose": 0}
    if spec.rig == "first" and "repeat" not in spec.effects:  # otherwise the picture trails the input softly
        out.lags["input"] = latency
    if spec.fault in TIMING:
        _mistime(out, game, world)
    elif spec.fault in PARTIAL:
        out.lags = {}
        _spoil_part(out, game)
    elif spec.fault:
        out.lags = {}  # the timing is right, but a wrong stream may match at no lag
        _distort(out, game)
    return out


def _mistime(out: Streams, game: Play, world: World) -> None:
    spec, k, rng = game.spec, np.arange(game.spec.frames), game.spec.rng("fault")
    size, sign = int(rng.integers(2, 5)), int(rng.choice((-1, 1)))

    def shift(stream: str, lag: int | np.ndarray) -> None:
        if stream == "depth":
            out.depth_states = game.shown(k - lag)
        else:
            out.pose = game.views[game.shown(k - lag), :6]
        del out.lags[stream]

    match spec.fault:
        case "depth-shift" | "pose-shift":
            stream = spec.fault.removesuffix("-shift")
            shift(stream, sign * size)
            out.lags[stream], out.why = sign * size, f"{stream} is {size} frames {'late' if sign > 0 else 'early'}"
        case "pose-far-late":
            lag = round(rng.uniform(3, 5) * spec.fps)
            shift("pose", lag)
            out.lags["pose"], out.why = lag, f"pose is {lag} frames late"
        case "input-late":
            lag = size + (1 if "input" in out.lags else round(0.15 * spec.fps))  # clear of the camera's easing
            out.input_frames, out.why = k - lag, f"input is {lag} frames late"
            if "input" in out.lags:
                out.lags["input"] = lag
        case "slip":
            stream, start = str(rng.choice(("depth", "pose"))), (spec.frames - 6 * spec.fps) // 2
            shift(stream, sign * (size + 1) * ((k >= start) & (k < start + 6 * spec.fps)))
            out.why = f"{stream} has a lag of {sign * (size + 1)} for 6 s from frame {start}"
        case "pose-half-rate":
            shift("pose", size + k % 2)
            out.why = f"pose is logged at half rate, {size} to {size + 1} frames late"
        case "pose-foreign":
            other = play(replace(spec, seed=int(rng.integers(2**31))), world)
            out.pose = other.views[other.shown(k), :6]
            del out.lags["pose"]
            out.why = "pose belongs to another session"


def _spoil_part(out: Streams, game: Play) -> None:
    spec, k, rng = game.spec, np.arange(game.spec.frames), game.spec.rng("fault")
    part, _, kind = spec.fault.partition("-")
    start = int(rng.integers(1, spec.frames - STRETCH_S * spec.fps))
    end = start + STRETCH_S * spec.fps
    out.why = spec.fault if kind == "late" else f"{spec.fault} over frames {start} to {end - 1}"
    if part == "picture":
        out.frozen = range(start, end)
        return
    values = out.pose[:, PARTS[part]]
    late = game.views[game.shown(k - round(rng.uniform(0.2, 0.5) * spec.fps)), PARTS[part]]
    match kind:
        case "late":
            values[:] = late
        case "slip":
            values[start:end] = late[start:end]
        case "stuck":
            values[start:end] = values[start]
        case "interpolated":
            values[start:end] = np.linspace(values[start], values[end], end - start, endpoint=False)


def _distort(out: Streams, game: Play) -> None:
    spec, rng = game.spec, game.spec.rng("fault")
    match spec.fault:
        case "depth-upside-down":
            out.warp, out.why = np.flipud, "depth is upside down"
        case "depth-mirrored":
            out.warp, out.why = np.fliplr, "depth is mirrored"
        case "depth-inverse":
            scale = int(rng.integers(20, 100))
            out.warp, out.why = lambda depth: scale / depth, f"depth is disparity, {scale} / z"
        case "depth-ray-length":
            u, v = ((np.arange(side) + 0.5 - side / 2) / out.focal_px for side in spec.size)
            stretch = np.sqrt(1 + u**2 + v[:, None] ** 2)
            out.warp, out.why = lambda depth: depth * stretch, "depth is the ray's length"
        case "yaw-radians":
            out.pose[:, 3], out.why = np.radians((out.pose[:, 3] + 180) % 360 - 180), "yaw is in radians"
        case "position-x100":
            out.pose[:, :3], out.why = out.pose[:, :3] * 100, "position is 100 times too large for the depth"
        case "focal-wrong":
            ratio = float(rng.choice((0.7, 1.3)))
            out.focal_px, out.why = out.focal_px * ratio, f"the declared focal length is {ratio} of the true one"
        case "pitch-flipped":
            out.pose[:, 4], out.why = -out.pose[:, 4], "pitch has the wrong sign"
        case "position-y-mirrored":
            out.pose[:, 1], out.why = -out.pose[:, 1], "the position's y axis is mirrored"
