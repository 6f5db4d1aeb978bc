"""Run a game under the shim, one frame at a time."""

import os
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tests.games.games import Game

HEAD = np.dtype(
    [("clock", "f8"), ("has_world", "i4"), ("viewport", "i4", 4), ("projection", "f4", (4, 4)), ("view", "f4", (4, 4))],
    align=True,
)
SHIM = os.environ.get("SHIM", str(Path(__file__).with_name("shim.so")))


@dataclass
class Frame:
    head: np.void
    bgra: np.ndarray
    depth_cm: np.ndarray  # along the optical axis; infinite where nothing was drawn
    events: list[bytes] = field(default_factory=list)  # append SDL events here: the next frame answers them


def frames(game: Game, source: str, width: int, height: int, fps: int) -> Iterator[Frame]:
    (from_game, game_out), (game_in, to_game) = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory() as home, os.fdopen(from_game, "rb") as out, os.fdopen(to_game, "wb", 0) as back:
        environment = os.environ | {
            "HOME": home,
            "LD_PRELOAD": SHIM,
            "SHIM_WIDTH": str(width),
            "SHIM_HEIGHT": str(height),
            "SHIM_FPS": str(fps),
            "SHIM_FRAMES": str(game_out),
            "SHIM_EVENTS": str(game_in),
            "LP_NUM_THREADS": "0",
            "SDL_AUDIODRIVER": "dummy",
            "MESA_SHADER_CACHE_DIR": str(Path(tempfile.gettempdir(), "mesa-shaders")),
        }
        environment |= {"SHIM_UNPUSHED": "1"} if game.engine == "dsda-doom" else {}
        with Path(os.environ.get("GAME_LOG", os.devnull)).open("w") as log:
            process = subprocess.Popen(
                game.command(source, Path(home), width, height),
                env=environment,
                cwd=home,
                pass_fds=(game_out, game_in),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        os.close(game_out), os.close(game_in)
        try:
            size = HEAD.itemsize + 8 * width * height
            while len(data := out.read(size)) == size:
                head = np.frombuffer(data[: HEAD.itemsize], HEAD)[0]
                planes = np.frombuffer(data, "u1", offset=HEAD.itemsize).reshape(2, height, width, 4)[:, ::-1]
                frame = Frame(
                    head, planes[0], linear(planes[1].view("f4")[..., 0], head) * np.float32(game.cm_per_unit)
                )
                yield frame
                back.write(struct.pack("i", len(frame.events)) + b"".join(frame.events))
        finally:
            process.kill()
            process.wait()


def linear(buffer: np.ndarray, head: np.void) -> np.ndarray:
    if not head["has_world"]:
        return np.full(buffer.shape, np.inf, "f4")
    a, b = head["projection"][2, 2], head["projection"][3, 2]
    with np.errstate(divide="ignore"):
        return np.where(buffer < 1, np.abs(b / (2 * buffer - 1 + a)), np.float32(np.inf))


def pose(head: np.void, game: Game) -> list[float]:
    """Unreal's x, y, z in centimetres, and yaw, pitch and roll in degrees."""
    world = np.linalg.inv(head["view"].T.astype("f8"))[:3]
    right, up, back, at = (world[[0, 2, 1]] if game.y_up else world * [[1], [-1], [1]]).T
    yaw, pitch = np.arctan2(-back[1], -back[0]), np.arctan2(-back[2], np.hypot(*back[:2]))
    if np.hypot(*back[:2]) < 1e-4:  # straight up or down
        return [*at * game.cm_per_unit, np.degrees(np.arctan2(-right[0], right[1])), np.degrees(pitch), 0]
    return [*at * game.cm_per_unit, *np.degrees([yaw, pitch, np.arctan2(-right[2], up[2])])]


def lens(head: np.void, height: int) -> list[float]:
    """fx, fy, cx, cy in pixels from the top left."""
    (x, y, w, h), p = head["viewport"], head["projection"]
    return [p[0, 0] * w / 2, p[1, 1] * h / 2, x + w / 2 * (1 - p[2, 0]), height - y - h / 2 * (1 - p[2, 1])]
