"""Camera rigs. Each one asks its player for input, and turns that input into the next view."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from tests.recorder3d.hand import DT, Keys, Mouse
from tests.recorder3d.spec import Spec
from tests.recorder3d.world import SIZE, World

Held = frozenset[str]  # keys, and the buttons LEFT and RIGHT
ON_FOOT = {
    "W": (2.5, 0.8),
    "A": (0.5, 3.5),
    "D": (0.5, 3.5),
    "S": (0.4, 12),
    "LSHIFT": (1.5, 4),
    "SPACE": (0.05, 8),
    "LEFT": (0.2, 4),
}


class View(NamedTuple):
    x: float
    y: float
    z: float
    yaw: float  # degrees counter-clockwise from +x, unwrapped
    pitch: float  # up is positive
    roll: float  # positive when the right side dips
    zoom: float = 1  # the focal length over the declared one


def ease(value: float, target: float, seconds: float) -> float:
    """One step of a first-order filter."""
    return value + (target - value) * (1 - math.exp(-DT / seconds))


def wrap(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def behind(x: float, y: float, z: float, yaw: float, pitch: float, arm: float, roll: float = 0) -> View:
    """The view that looks at a point from `arm` metres away."""
    a, b = math.radians(yaw), math.radians(pitch)
    level = arm * math.cos(b)
    return View(x - level * math.cos(a), y - level * math.sin(a), z - arm * math.sin(b), yaw, pitch, roll)


class Rig(ABC):
    habits = ON_FOOT
    level_pitch = -4.0

    def __init__(self, spec: Spec, world: World, rng: np.random.Generator) -> None:
        self.world, self.rng = world, rng
        self.mouse = Mouse(rng)
        self.keys = Keys(rng, self.habits | ({"RIGHT": (1.5, 2.5)} if "zoom" in spec.effects else {}))
        self.smoothing_s = rng.uniform(0.04, 0.08)
        self.yaw = self.heading = self.aim_yaw = rng.uniform(-180, 180)
        self.pitch = self.aim_pitch = self.level_pitch
        self.vx = self.vy = self.vz = self.lift = self.stride = self.roll = self.speed = self.steer = 0.0
        self.zoom, self.arm = 1.0, 3.0
        self.respawn()

    def respawn(self) -> None:
        self.x, self.y = self.world.free_spot(self.rng)
        self.follow = list(self.body()[:3])

    def body(self) -> tuple[float, float, float, float]:
        """Position and heading of the avatar or the car."""
        return self.x, self.y, self.world.height(self.x, self.y) + self.lift, self.heading

    def decide(self) -> tuple[list[int], Held]:
        """The player's mouse counts and held keys for one step."""
        if self.mouse.idle:
            turn = None
            if self.world.clearance(self.x, self.y, self.aim_yaw, 5) < 5:
                turn = max(
                    self.rng.uniform(-130, 130, 6).tolist(),
                    key=lambda right: self.world.clearance(self.x, self.y, self.aim_yaw - right, 14),
                )
            self.mouse.plan(turn, 0.8 * (self.aim_pitch - self.level_pitch))
        return self.mouse.step(), self.keys.step()

    @abstractmethod
    def advance(self, counts: list[int], held: Held) -> View: ...

    def _look(self, counts: list[int], low: float, high: float) -> None:
        gain = self.mouse.degrees_per_count / self.zoom
        self.aim_yaw -= counts[0] * gain
        self.aim_pitch = min(max(self.aim_pitch - counts[1] * gain, low), high)

    def _walk(self, held: Held, facing: float) -> None:
        ahead, left = ("W" in held) - ("S" in held), ("A" in held) - ("D" in held)
        pace = (6.5 if "LSHIFT" in held else 4) / self.zoom * bool(ahead or left)
        way = math.radians(facing) + math.atan2(left, ahead)
        self.vx, self.vy = ease(self.vx, pace * math.cos(way), 0.08), ease(self.vy, pace * math.sin(way), 0.08)
        self.vx *= not self.world.blocked(self.x + self.vx * DT, self.y)
        self.x += self.vx * DT
        self.vy *= not self.world.blocked(self.x, self.y + self.vy * DT)
        self.y += self.vy * DT
        self.vz = self.vz - 14 * DT if self.lift else 4.0 * ("SPACE" in held)
        self.lift = max(self.lift + self.vz * DT, 0)
        self.speed = ease(self.speed, math.hypot(self.vx, self.vy), 0.1)
        self.stride += self.speed * DT * 1.4
        if pace:
            self.heading = ease(self.heading, self.heading + wrap(math.degrees(way) - self.heading), 0.1)

    def _trail(self, seconds: float) -> list[float]:
        self.follow = [ease(now, target, seconds) for now, target in zip(self.follow, self.body(), strict=False)]
        return self.follow


class FirstPerson(Rig):
    """The mouse turns the camera at once. The head bobs and leans, and the right button zooms."""

    def advance(self, counts: list[int], held: Held) -> View:
        self._look(counts, -70, 70)
        self._walk(held, self.aim_yaw)
        self.zoom = ease(self.zoom, 1.8 if "RIGHT" in held else 1, 0.06)
        self.roll = ease(self.roll, 1.5 * (("D" in held) - ("A" in held)), 0.15)
        bob = self.speed / 4
        return View(
            self.x,
            self.y,
            self.body()[2] + 1.65 + 0.03 * bob * math.sin(2 * self.stride),
            self.aim_yaw,
            self.aim_pitch,
            self.roll + 0.3 * bob * math.sin(self.stride),
            self.zoom,
        )


class Orbit(Rig):
    """The camera circles the avatar and eases after the mouse. Its arm shortens at a wall."""

    level_pitch = -14.0

    def advance(self, counts: list[int], held: Held) -> View:
        self._look(counts, -35, 8)
        self.yaw = ease(self.yaw, self.aim_yaw, self.smoothing_s)
        self.pitch = ease(self.pitch, self.aim_pitch, self.smoothing_s)
        self._walk(held, self.yaw)
        room = max(self.world.clearance(self.x, self.y, self.yaw + 180, 3.6), 1.0)
        self.arm = ease(self.arm, room, 0.06 if room < self.arm else 0.5)
        x, y, z = self._trail(0.05)
        return behind(x, y, z + 1.6, self.yaw, self.pitch, self.arm)


class TopDown(Rig):
    """The camera only translates. The keys walk, and the mouse moves a cursor."""

    habits = {"W": (1.2, 1.5), "A": (1, 1.8), "D": (1, 1.8), "S": (0.8, 2.5), "LEFT": (0.1, 1.5)}

    def decide(self) -> tuple[list[int], Held]:
        if self.mouse.idle:
            self.mouse.plan(None, 0)
        held = self.keys.step()
        return self.mouse.step(), held - {key for key, opposite in ("WS", "AD") if opposite in held}

    def advance(self, counts: list[int], held: Held) -> View:
        self._walk(held, 45)
        x, y, z = self._trail(self.smoothing_s)
        return behind(x, y, z, 45, -55, 22)


class Vehicle(Rig):
    """A chase camera that swings and rolls after a car. The driver follows the road with taps of A and D."""

    habits = {"W": (4, 0.5), "S": (0.4, 9)}

    def respawn(self) -> None:
        self.x = self.rng.uniform(0, SIZE)
        self.y = self.world.road(self.x)
        self.yaw = self.heading = self._bearing()
        self.speed, self.follow = 15.0, list(self.body()[:3])
        self._steering: Held = frozenset()
        self._wait = 0.0

    def decide(self) -> tuple[list[int], Held]:
        self._wait -= DT
        if self._wait <= 0:
            error = wrap(self._bearing() - self.heading) - 8 * self.steer + self.rng.normal(0, 2)
            self._steering = frozenset("A" if error > 4 else "D" if error < -4 else "")
            self._wait = self.rng.uniform(0.1, 0.3)
        return [0, 0], self.keys.step() | self._steering

    def advance(self, counts: list[int], held: Held) -> View:
        self.speed = max(self.speed + (7 * ("W" in held) - 12 * ("S" in held) - 0.25 * self.speed) * DT, 0)
        self.steer = ease(self.steer, ("A" in held) - ("D" in held), 0.1)
        self.heading += 60 * self.steer * min(self.speed / 8, 1) * DT
        dx, dy = math.cos(math.radians(self.heading)), math.sin(math.radians(self.heading))
        self.x, self.y = self.x + self.speed * dx * DT, self.y + self.speed * dy * DT
        rise = self.world.height(self.x + dx, self.y + dy) - self.world.height(self.x, self.y)
        self.yaw = ease(self.yaw, self.heading, 2.5 * self.smoothing_s)
        self.pitch = ease(self.pitch, math.degrees(math.atan(rise)) - 10, 0.2)
        self.roll = ease(self.roll, -self.steer * self.speed / 4, 0.3)
        x, y, z = self._trail(0.04)
        return behind(x, y, z + 1.5, self.yaw, self.pitch, 6, self.roll)

    def _bearing(self) -> float:
        return math.degrees(math.atan2(self.world.road(self.x + 14) - self.y, 14))


RIG_TYPES: dict[str, type[Rig]] = {"first": FirstPerson, "orbit": Orbit, "vehicle": Vehicle, "topdown": TopDown}
