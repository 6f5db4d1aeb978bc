"""Three sources of input. Each gives (frame, event), where frame k's input leads from picture k to picture k + 1."""

import struct
import zipfile

import numpy as np

from tests.games.games import doom_demo

DEG_PER_COUNT = 0.11  # Quake's 0.022 at a sensitivity of 5
TELEPORT_CM = 300
SDL_KEYS = {"Space": (44, 32), "Tab": (43, 9), "Escape": (41, 27), "Enter": (40, 13)}


def wrapped(degrees):
    return (degrees + 180) % 360 - 180


def changes(before: set[str], now: set[str]) -> list[dict]:
    return [
        {"type": f"mouse_{way}", "button": "left"} if name == "fire" else {"type": f"key_{way}", "key": name}
        for way, names in (("up", before - now), ("down", now - before))
        for name in sorted(names)
    ]


def from_view(poses: np.ndarray) -> list[tuple[int, dict]]:
    """Mouse counts derived from the view's angles, less the turns of teleports. There are no keys."""
    steps = np.diff(poses, axis=0)
    turns = wrapped(steps[:, 3:5]) * [1, -1] * (np.linalg.norm(steps[:, :3], axis=1) < TELEPORT_CM)[:, None]
    counts = np.diff(np.round(np.cumsum(turns, axis=0) / DEG_PER_COUNT), axis=0, prepend=0).astype(int).tolist()
    return [(k, {"type": "mouse_move", "dx": dx, "dy": dy}) for k, (dx, dy) in enumerate(counts) if dx or dy]


def from_doom_demo(source: str, poses: np.ndarray) -> list[tuple[int, dict]]:
    """The player's own commands. A demo keeps a turn in steps of 32 counts, and not which device made it."""
    tics = np.frombuffer(doom_demo(source)[13:-1], "i1").reshape(-1, 4).astype(int)
    turns = np.round(wrapped(np.diff(poses[:, 3])) * -256 / 360)
    agreement = [
        np.mean(turns[: len(tics) - 8] == tics[first:, 2][: min(len(turns), len(tics) - 8)]) for first in range(8)
    ]
    print("share of turns that match the demo, by its first tic:", np.round(agreement, 3))
    events, held = [], set()
    for k, (ahead, right, left_turn, buttons) in enumerate(tics[np.argmax(agreement) :].tolist()):
        now = {
            name
            for name, is_down in (
                ("W", ahead > 0),
                ("S", ahead < 0),
                ("D", right > 0),
                ("A", right < 0),
                ("fire", buttons & 1),
                ("E", buttons & 2),
            )
            if is_down
        }
        moves = [{"type": "mouse_move", "dx": -32 * left_turn, "dy": 0}] * bool(left_turn)
        events, held = events + [(k, event) for event in changes(held, now) + moves], now
    return events


def human_aim(fps: int) -> np.ndarray:
    """Pitch and unwrapped yaw at each frame, from the Nexuiz demos, with their teleports' turns left in as flicks."""
    angles = []
    with zipfile.ZipFile("/usr/share/games/nexuiz/data/data.pk3") as pack:
        for data in (pack.read(f"demos/demo{n}.dem") for n in (3, 4, 5)):
            at = data.index(b"\n") + 1
            while at + 16 < len(data):
                size, pitch, yaw, _ = struct.unpack_from("<i3f", data, at)
                angles += [(wrapped(pitch), yaw)] * (
                    data[at + 16] == 7
                )  # a server tick, of which there are 32 a second
                at += 16 + size
    angles = np.unwrap(angles, period=360, axis=0)
    times = np.arange(0, len(angles) - 1, 32 / fps)
    return np.column_stack([np.interp(times, np.arange(len(angles)), axis) for axis in angles.T])


class Player:
    """Plays OpenArena through SDL events: a person's recorded aim, a pull away from walls, and scripted keys."""

    def __init__(self, seed: int, fps: int) -> None:
        self.rng, self.fps = np.random.default_rng(seed), fps
        self.aim = np.roll(np.diff(human_aim(fps), axis=0), -seed * 2000, axis=0)
        self.events, self.scenes, self.held, self.wanted, self.plan, self.avoid = [], [], set(), set(), [], 0.0

    def step(self, k: int, depth_cm: np.ndarray, pose: list[float]) -> list[bytes]:
        if k % (20 * self.fps) == 12 * self.fps:
            self._begin(k, ("menu", "chat", "scoreboard")[len(self.scenes) % 3])
        down, turn = self.aim[k % len(self.aim)] * [1, -1]
        left, ahead, right = (
            np.median(np.minimum(part, 2000)) for part in np.array_split(depth_cm[len(depth_cm) // 2 - 8], 3)
        )
        self.avoid += 0.2 * (np.sign(right - left) * 200 / self.fps * (ahead < 300) - self.avoid)
        for name, on_s, off_s in (("W", 4, 0.5), ("A", 0.5, 2), ("D", 0.5, 2), ("Space", 0.15, 3), ("fire", 0.5, 2.5)):
            if self.rng.random() < 1 / self.fps / (on_s if name in self.wanted else off_s):
                self.wanted ^= {name}
        keys, moves = self.plan.pop(0) if self.plan else (None, 1)
        now = set(self.wanted) if keys is None else keys if keys != {"Tab"} else keys | self.wanted
        dx, dy = (round(moves * each / DEG_PER_COUNT) for each in (turn + self.avoid, down + pose[4] / self.fps))
        events = changes(self.held, now) + [{"type": "mouse_move", "dx": dx, "dy": dy}] * bool(dx or dy)
        self.held = now
        self.events += [(k, event) for event in events]
        return [packed.ljust(56, b"\0") for event in events for packed in sdl(event)]

    def _begin(self, k: int, scene: str) -> None:
        def tap(key):
            return [({key}, 0)] * (self.fps // 12) + [(set(), 0)] * int(self.rng.integers(1, self.fps // 6))

        if scene == "menu":
            self.plan = tap("Escape") + [(set(), 0.2)] * 4 * self.fps + tap("Escape")
        elif scene == "chat":
            self.plan = [
                each for key in ("T", *"NICE SHOT THAT WAS CLOSE", "Enter") for each in tap(key.strip() or "Space")
            ]
        else:
            self.plan = [({"Tab"}, 1)] * 3 * self.fps
        self.scenes.append({"scene": scene, "frames": [k, k + len(self.plan)]})


def sdl(event: dict) -> list[bytes]:
    is_up = event["type"].endswith("up")
    if event["type"] == "mouse_move":
        return [struct.pack("<9i", 0x400, 0, 0, 0, 0, 0, 0, event["dx"], event["dy"])]
    if "button" in event:
        return [struct.pack("<4i3B", 0x401 + is_up, 0, 0, 0, 1, not is_up, 1)]
    code, symbol = SDL_KEYS.get(event["key"]) or (ord(event["key"]) - 61, ord(event["key"].lower()))
    text = [struct.pack("<3iB", 0x303, 0, 0, symbol)] * (not is_up and symbol >= 32)
    return [struct.pack("<3i4B2i", 0x300 + is_up, 0, 0, not is_up, 0, 0, 0, code, symbol), *text]
