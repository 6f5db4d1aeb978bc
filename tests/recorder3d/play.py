"""Play a session without drawing it, and keep what the game knew at every step.

State s is the game before input s is applied. A frame shows exactly one state.
"""

import math
from dataclasses import dataclass

import numpy as np

from tests.recorder3d.hand import DT, RATE
from tests.recorder3d.padder import Padder
from tests.recorder3d.rigs import RIG_TYPES, Held, View, behind
from tests.recorder3d.spec import INTERLUDES, Spec
from tests.recorder3d.typist import strokes
from tests.recorder3d.world import World

MARGIN_S = 6  # played before and after the recording, so that a stream can be shifted
INTERLUDE_EVERY_S = 120
SLOW_GAME_FPS = 45
FALL_S, FALL = 0.7, (0, 0, -1, 0, 10, 25, 0)  # How long a death takes, and what it adds to the view.


@dataclass
class Play:
    spec: Spec
    views: np.ndarray  # (steps, 7): the fields of View
    bodies: np.ndarray  # (steps, 4): position and heading of the avatar or the car
    clock: np.ndarray  # game seconds, which stop in a menu
    cursor: np.ndarray  # (steps, 2) as shares of the picture's width and height
    away: np.ndarray  # True during the interlude
    mouse: np.ndarray  # (steps, 2) counts: right, down
    held: list[Held]

    def step_at(self, frames: np.ndarray) -> np.ndarray:
        """The step at which each frame's interval starts."""
        return MARGIN_S * RATE + frames * (RATE // self.spec.fps)

    def shown(self, frames: np.ndarray) -> np.ndarray:
        """The state that each frame shows: the last one that the game drew."""
        return self.step_at(frames) // self.tick * self.tick

    @property
    def tick(self) -> int:
        """Steps from one drawn state to the next."""
        return RATE // (SLOW_GAME_FPS if "repeat" in self.spec.effects else self.spec.fps)


def play(spec: Spec, world: World) -> Play:
    rig = RIG_TYPES[spec.rig](spec, world, spec.rng("player"))
    steps = round((spec.seconds + 2 * MARGIN_S) * RATE)
    interlude = next((name for name in (*INTERLUDES, "typing", "death") if name in spec.effects), None)
    out = Play(
        spec,
        np.empty((steps, 7)),
        np.empty((steps, 4)),
        np.empty(steps),
        np.empty((steps, 2)),
        _interludes(spec, steps) & bool(interlude),
        np.empty((steps, 2), int),
        [],
    )
    view, clock, cursor = rig.advance([0, 0], frozenset()), 0.0, [0.5, 0.5]
    typist, typed, fallen = spec.rng("typist"), iter(()), 0
    padder = Padder(spec, round(MARGIN_S * RATE), rig.mouse.degrees_per_count)
    for s in range(steps):
        counts, held = padder.hand(s, out) if padder.is_on(s) else rig.decide()
        if out.away[s] and interlude == "typing":
            typed = typed if out.away[s - 1] else iter(strokes(typist, int(np.append(out.away[s:], False).argmin())))
            counts, held = (0, 0), next(typed)
        elif out.away[s]:
            held = held & {"LEFT", "SPACE"}  # the player clicks and fidgets, and the game ignores it
        out.views[s], out.bodies[s], out.clock[s], out.cursor[s] = view, rig.body(), clock, cursor
        out.mouse[s] = counts
        out.held.append(held)
        cursor = [min(max(at + moved / 2500, 0.05), 0.95) for at, moved in zip(cursor, counts, strict=False)]
        if not out.away[s]:
            is_stuck = padder.is_on(s) and padder.kind == "stuck"
            view, clock = rig.advance(counts, frozenset() if is_stuck else held), clock + DT
        elif interlude == "typing":
            view, clock = rig.advance(counts, frozenset()), clock + DT
        elif interlude == "cutscene":
            clock += DT
            out.views[s] = _dolly(rig.body(), clock, world)
        elif interlude == "death":  # The camera sinks and tips over, while the world goes on.
            clock, fallen = clock + DT, min(fallen + DT / FALL_S, 1) if out.away[s - 1] else 0
            out.views[s] += fallen * np.array(FALL)
        if interlude in ("loading", "death") and out.away[s] and not out.away[min(s + 1, steps - 1)]:
            rig.respawn()
            view = rig.advance([0, 0], frozenset())
    return out


def _interludes(spec: Spec, steps: int) -> np.ndarray:
    rng = spec.rng("interlude")
    start, length = rng.uniform(0.3, 0.45) * min(spec.seconds, INTERLUDE_EVERY_S), rng.uniform(3, 5)
    return (np.arange(steps) * DT - MARGIN_S - start) % INTERLUDE_EVERY_S < length


def _dolly(body: tuple[float, float, float, float], clock: float, world: World) -> View:
    """A scripted camera that circles the player."""
    x, y, z, _ = body
    arm = 2.5 if world.kind == "interior" else 6
    return behind(x, y, z + 1.4, 22 * clock + 12 * math.sin(clock), -24 + 6 * math.sin(0.8 * clock), arm)
