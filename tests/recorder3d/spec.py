"""What to record: everything that decides a session, and how to draw it by chance."""

from dataclasses import dataclass

import numpy as np

WORLDS = {
    "first": ("terrain", "town", "interior"),
    "orbit": ("terrain", "town", "interior"),
    "vehicle": ("terrain", "town"),
    "topdown": ("terrain", "town", "interior"),
}
FOV_DEG = {"first": (75, 105), "orbit": (60, 90), "vehicle": (70, 100), "topdown": (55, 60)}
RIGS = tuple(WORLDS)
INTERLUDES = ("menu", "loading", "cutscene")
EFFECTS = ("zoom", "blur", "taa", "rain", "night", "repeat", "latency", *INTERLUDES)


@dataclass(frozen=True)
class Spec:
    name: str
    seed: int
    rig: str
    world: str
    fov_deg: float  # horizontal
    fps: int  # 30 or 60
    seconds: float
    effects: tuple[str, ...] = ()
    fault: str | None = None
    layout: str = "engine"
    size: tuple[int, int] = (320, 180)

    @property
    def frames(self) -> int:
        return round(self.seconds * self.fps)

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of chance for each purpose, so that a fault or an effect changes nothing else."""
        return np.random.default_rng([self.seed, *purpose.encode()])


def draw_effects(rng: np.random.Generator, rig: str, interludes: bool = True) -> tuple[str, ...]:
    """Up to three effects that suit the rig, of which at most one is an interlude."""
    options = [name for name in EFFECTS if name not in INTERLUDES and (name != "zoom" or rig == "first")]
    chosen = [str(name) for name in rng.choice(options, rng.integers(0, 3), replace=False)]
    if interludes and rng.random() < 0.25:
        chosen.append(str(rng.choice(INTERLUDES)))
    return tuple(chosen)


def draw_spec(
    name: str,
    seed: int,
    rig: str,
    effects: tuple[str, ...],
    fault: str | None,
    layout: str,
    seconds: float | None = None,
    fps: int | None = None,
    size: tuple[int, int] = (320, 180),
) -> Spec:
    """Choose the world, the lens, and the rate and length where they are not given."""
    rng = np.random.default_rng([seed, 1])
    world, fov = str(rng.choice(WORLDS[rig])), int(rng.integers(*FOV_DEG[rig], endpoint=True))
    any_fps, any_seconds = int(rng.choice((30, 60))), int(rng.integers(15, 21))
    if fault == "depth-ray-length":  # shows only at a wide lens
        fov = int(rng.integers(100, 106))
    fps = 60 if "repeat" in effects else fps or any_fps
    return Spec(name, seed, rig, world, fov, fps, seconds or any_seconds, effects, fault, layout, size)
