"""A player's hands, stepped at RATE: a mouse that flicks, sweeps, tracks and rests, and keys that are held."""

from collections import deque

import numpy as np

RATE = 180  # steps a second: 30, 45 and 60 all divide it
DT = 1 / RATE


class Mouse:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.degrees_per_count = rng.uniform(0.03, 0.08)
        self._queue: deque[list[int]] = deque()

    @property
    def idle(self) -> bool:
        return not self._queue

    def plan(self, right: float | None, down: float) -> None:
        """Queue a gesture. `right` is a turn in degrees that the player needs, and `down` one that levels the view."""
        rng = self._rng
        kind = rng.choice(("flick", "sweep", "track", "rest"), p=(0.2, 0.3, 0.2, 0.3))
        if right is not None:
            kind = rng.choice(("flick", "sweep"), p=(0.3, 0.7))
        else:
            right = rng.choice((-1, 1)) * rng.lognormal(3.2, 0.6) * (0.3 if kind == "track" else 1)
        aim = np.array([right, down + rng.normal(0, 6)])
        if kind == "flick":  # overshoots, then corrects
            miss = rng.uniform(0.03, 0.15)
            steps = np.concatenate(
                [
                    self._stroke(aim * (1 + miss), rng.uniform(0.14, 0.28), 0.05),
                    self._stroke(-aim * miss, rng.uniform(0.1, 0.2), 0.1),
                ]
            )
        elif kind == "sweep":
            steps = self._stroke(aim, rng.uniform(0.4, 1.1), 0.2)
        elif kind == "track":
            steps = self._stroke(aim, rng.uniform(0.8, 1.8), 0.6)
        else:
            steps = np.zeros((round(rng.uniform(0.3, 1.6) * RATE), 2))
        counts = np.diff(np.round(np.cumsum(steps, 0) / self.degrees_per_count), axis=0, prepend=0)
        self._queue.extend(counts.astype(int).tolist() + [[0, 0]] * int(rng.uniform(0.02, 0.2) * RATE))

    def step(self) -> list[int]:
        return self._queue.popleft()

    def _stroke(self, degrees: np.ndarray, seconds: float, tremor: float) -> np.ndarray:
        """A minimum-jerk stroke, with a tremor of about 10 Hz."""
        n = round(seconds * RATE)
        t, knots = (np.arange(n) + 0.5) / n, np.linspace(0, 1, 2 + round(20 * seconds))
        wobble = np.column_stack([np.interp(t, knots, self._rng.normal(1, tremor, len(knots))) for _ in range(2)])
        return (30 * t**2 * (1 - t) ** 2 / n)[:, None] * wobble * degrees


class Keys:
    """Holds each key for a while and then lets it go, at the given mean times (seconds down, seconds up)."""

    def __init__(self, rng: np.random.Generator, habits: dict[str, tuple[float, float]]) -> None:
        self._rng, self._habits, self._now = rng, habits, 0.0
        self._held: frozenset[str] = frozenset()
        self._next = {key: rng.uniform(0, up) for key, (_, up) in habits.items()}

    def step(self) -> frozenset[str]:
        self._now += DT
        for key, due in self._next.items():
            if due <= self._now:
                self._held ^= {key}
                self._next[key] = self._now + 0.07 + self._rng.gamma(2, self._habits[key][key not in self._held] / 2)
        return self._held
