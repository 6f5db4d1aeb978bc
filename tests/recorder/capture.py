"""Cut a take into the streams that a recorder would have saved, on time or not."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tests.recorder.takes import DEPTH_UNITS_PER_STEP, KEYS, UNITS_PER_METRE, USUAL_BOT, Bot, play

MARGIN = 48  # frames played before and after a capture, so that a stream can be shifted
QUIET = 6  # frames with no input at the start, so that a latency bias loses no event
REPEAT_AFTER = 12  # frames that a key is held before the keyboard repeats it

Lag = int | np.ndarray  # lag L: the stream's row k + L describes video frame k


@dataclass
class Event:
    at: float  # in frames: 10.5 is halfway from frame 10 to frame 11
    kind: str  # key_down, key_up, button_down, button_up, move
    name: str = ""
    dx: int = 0
    dy: int = 0
    repeat: bool = False


@dataclass
class Capture:
    name: str
    title: str
    fps: Fraction
    rgb: np.ndarray  # (n, h, w, 3)
    depth_m: np.ndarray  # (n, h, w) metres, inf where undefined
    position_m: np.ndarray  # (n, 3) right-handed, z up
    yaw_deg: np.ndarray  # counter-clockwise from +x, seen from above
    pitch_deg: np.ndarray  # up is positive
    mouse: np.ndarray  # (n, 2) counts: right, down
    keys: list[set[str]]  # held at the end of each frame's interval
    buttons: list[set[str]]
    taps: list[set[str]]  # pressed and released inside one interval
    health: np.ndarray

    def __len__(self) -> int:
        return len(self.rgb)

    def events(self) -> list[Event]:
        """The raw input stream that sums to the per-frame state, auto-repeat included."""
        out: list[Event] = []
        since: dict[str, int] = {}
        for k in range(len(self)):
            for kind, held in (("key", self.keys), ("button", self.buttons)):
                before = held[k - 1] if k else set()
                out += [Event(k + 0.2, f"{kind}_up", name) for name in sorted(before - held[k])]
                for name in sorted(held[k] - before):
                    since[name] = k
                    out.append(Event(k + 0.3, f"{kind}_down", name))
            for name in sorted(self.keys[k]):
                if k - since[name] >= REPEAT_AFTER:
                    out.append(Event(k + 0.35, "key_down", name, repeat=True))
            for name in sorted(self.taps[k]):
                out += [Event(k + 0.4, "key_down", name), Event(k + 0.6, "key_up", name)]
            first = self.mouse[k] // 2
            for at, (dx, dy) in ((0.25, first), (0.75, self.mouse[k] - first)):
                if dx or dy:
                    out.append(Event(k + at, "move", dx=int(dx), dy=int(dy)))
        return sorted(out, key=lambda event: event.at)


def focal_px(width: int, height: int) -> tuple[float, float]:
    """The engine shows 90° across a 4:3 picture and widens the view with the picture. Its pixels are not square."""
    across = width * (0.5 if width < 1.5 * height else 0.375)
    return across, 1.2 * across


def capture(
    name: str,
    title: str,
    level: str,
    seed: int,
    frames: int = 600,
    fps: Fraction | int = 30,
    depth_lag: Lag = 0,
    pose_lag: Lag = 0,
    input_lag: Lag = 0,
    counts_per_step: int = 1,
    idle: bool = False,
    size: str = "320X180",
    bot: Bot = USUAL_BOT,
) -> Capture:
    """Play `level` and record it. `counts_per_step` models a more sensitive mouse."""
    margin = max(MARGIN, *(int(np.abs(lag).max()) for lag in (depth_lag, pose_lag, input_lag)))
    take = play(level, frames + 2 * margin, seed, idle, size, bot)
    now = margin + np.arange(frames)
    steps, pose, acted = take.depth[now - depth_lag], take.pose[now - pose_lag], now - input_lag
    live = (np.arange(frames) >= QUIET) & (not idle)
    metres = (steps.astype(np.float32) + 0.5) * (DEPTH_UNITS_PER_STEP / UNITS_PER_METRE)
    keys = [{key for key, on in zip(KEYS, row, strict=True) if on} for row in take.keys[acted] & live[:, None]]
    for k in np.flatnonzero(live & (np.arange(frames) % 200 >= 170)):
        keys[k].add("LCTRL")  # like the E taps, bound to nothing in the game
    return Capture(
        name=name,
        title=title,
        fps=Fraction(fps),
        rgb=take.rgb[now],
        depth_m=np.where(steps == 255, np.inf, metres),
        position_m=pose[:, :3] / UNITS_PER_METRE,
        yaw_deg=pose[:, 3],
        pitch_deg=-pose[:, 4],
        mouse=take.mouse[acted] * live[:, None] * counts_per_step,
        keys=keys,
        buttons=[{"LEFT"} if on else set() for on in take.fire[acted] & live],
        taps=[{"E"} if live[k] and k % 97 == 50 else set() for k in range(frames)],
        health=take.health[now],
    )
