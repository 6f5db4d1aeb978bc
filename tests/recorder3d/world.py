"""A seeded world in metres, z up. It repeats in x and y, so play can go on for any time."""

import math

import numpy as np

from tests.recorder3d.meshes import Vec, box, spindle, split, surface
from tests.recorder3d.textures import Material

SIZE, CHUNK, CHUNKS = 256, 32, 8
WAVE = 2 * math.pi / SIZE
CELLS = 2  # of the obstacle grid, in a metre
CEILING = 4.5


class World:
    def __init__(self, kind: str, rng: np.random.Generator) -> None:
        self.kind, self._rng = kind, rng
        hills = ((1, 1, 5), (2, -1, 3), (-2, 3, 1.6), (5, 2, 0.7), (3, -6, 0.5)) if kind == "terrain" else ()
        self._hills = [(i * WAVE, j * WAVE, size * rng.uniform(0.5, 1.2), rng.uniform(0, 7)) for i, j, size in hills]
        self.bends = (rng.uniform(12, 22), rng.uniform(3, 6))  # of the road, which runs along x
        self._green = np.array([0.5, 0.72, 0.33]) + rng.uniform(-0.1, 0.2, 3) * (1.6, 0.5, 1)
        self._solid = np.zeros((SIZE * CELLS, SIZE * CELLS), bool)
        fill = {"terrain": self._woods, "town": self._block, "interior": self._rooms}[kind]
        self.chunks = {
            (i, j): np.concatenate([self._ground(i * CHUNK, j * CHUNK), *fill(i * CHUNK, j * CHUNK)])
            for i in range(CHUNKS)
            for j in range(CHUNKS)
        }
        self._walks = rng.uniform((8, 8, 3, 0.8, 0), (24, 24, 8, 3, 7), (CHUNKS, CHUNKS, 5)).tolist()

    def height(self, x: float, y: float) -> float:
        return sum(size * math.sin(a * x + b * y + phase) for a, b, size, phase in self._hills)

    def road(self, x: float) -> float:
        return self.bends[0] * math.sin(WAVE * x) + self.bends[1] * math.sin(3 * WAVE * x)

    def blocked(self, x: float, y: float) -> bool:
        return self._solid[int(x * CELLS // 1) % (SIZE * CELLS), int(y * CELLS // 1) % (SIZE * CELLS)]

    def clearance(self, x: float, y: float, heading_deg: float, reach: float) -> float:
        """How far one can go along a heading, up to `reach`."""
        dx, dy, far = math.cos(math.radians(heading_deg)), math.sin(math.radians(heading_deg)), 0.0
        while far < reach and not self.blocked(x + dx * (far + 0.4), y + dy * (far + 0.4)):
            far += 0.4
        return min(far, reach)

    def free_spot(self, rng: np.random.Generator) -> tuple[float, float]:
        while True:
            x, y = rng.uniform(0, SIZE, 2).tolist()
            if all(self.clearance(x, y, heading, 2) == 2 for heading in (0, 90, 180, 270)):
                return x, y

    def walker(self, i: int, j: int, clock: float) -> tuple[float, float, float, float]:
        """Position and heading of the figure that circles in chunk (i, j)."""
        cx, cy, radius, speed, phase = self._walks[i % CHUNKS][j % CHUNKS]
        angle = phase + clock * speed / radius
        x, y = i * CHUNK + cx + radius * math.cos(angle), j * CHUNK + cy + radius * math.sin(angle)
        return x, y, self.height(x, y), math.degrees(angle) + 90

    def _ground(self, x0: int, y0: int) -> np.ndarray:
        ticks = np.linspace(0, CHUNK, 9 if self._hills else 2)
        grid = np.array([[(x, y, self.height(x, y)) for y in y0 + ticks] for x in x0 + ticks])
        quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2).reshape(-1, 4, 3)
        if self.kind == "terrain":
            return surface(split(quads), Material.GROUND, self._green, 16)
        return surface(split(quads), Material.TILES, (0.75, 0.73, 0.7), 16 if self.kind == "town" else 8)

    def _claim(self, x: float, y: float, size: Vec) -> bool:
        """Mark a footprint as solid, unless it lies on the road."""
        sides = (x - size[0] / 2, x, x + size[0] / 2)
        off_road = min(abs((y - self.road(at) + SIZE / 2) % SIZE - SIZE / 2) for at in sides) - size[1] / 2
        if self.kind != "interior" and off_road < 9:
            return False
        spans = [
            np.arange(math.floor((at - side / 2 - 0.4) * CELLS), math.ceil((at + side / 2 + 0.4) * CELLS))
            for at, side in ((x, size[0]), (y, size[1]))
        ]
        self._solid[np.ix_(*(span % (SIZE * CELLS) for span in spans))] = True
        return True

    def _box(self, x: float, y: float, size: Vec, material: Material, tint: Vec, tile_m: float) -> list[np.ndarray]:
        base = (x, y, self.height(x, y) - 0.2)
        return [box(base, size, material, tint, tile_m)] if self._claim(x, y, size) else []

    def _spots(self, x0: int, y0: int, count: int) -> list[list[float]]:
        return np.add(self._rng.uniform(0, CHUNK, (count, 2)), (x0, y0)).tolist()

    def _trees(self, x0: int, y0: int, count: int) -> list[np.ndarray]:
        parts, rng = [], self._rng
        for x, y in self._spots(x0, y0, count):
            tall, conifer = rng.uniform(3.5, 6), rng.random() < 0.5
            if trunk := self._box(x, y, (0.45, 0.45, tall), Material.BARK, (0.6, 0.45, 0.3), 2):
                shape = (0.3, rng.uniform(4, 7)) if conifer else (1.2, 2.2)
                parts += [
                    *trunk,
                    spindle(
                        (x, y, self.height(x, y) + tall),
                        rng.uniform(1.6, 3),
                        *shape,
                        Material.LEAVES,
                        self._green * rng.uniform(0.5, 1, 3) ** 0.7,
                    ),
                ]
        return parts

    def _crates(self, x0: int, y0: int, count: int) -> list[np.ndarray]:
        rng = self._rng
        return [
            part
            for x, y in self._spots(x0, y0, count)
            for part in self._box(x, y, rng.uniform(0.8, 2.2, 3), Material.CRATE, rng.uniform(0.5, 1.1, 3), 2.5)
        ]

    def _woods(self, x0: int, y0: int) -> list[np.ndarray]:
        parts = self._trees(x0, y0, int(self._rng.integers(1, 10)))
        for x, y in self._spots(x0, y0, 3):
            size = self._rng.uniform(0.6, 1.8)
            if self._claim(x, y, (size, size)):
                parts.append(spindle((x, y, self.height(x, y) + 0.2), size, 0.8, size, Material.GROUND, (0.8,) * 3))
        return parts

    def _block(self, x0: int, y0: int) -> list[np.ndarray]:
        parts, rng = self._trees(x0, y0, 2) + self._crates(x0, y0, 5), self._rng
        for dx, dy in ((8, 8), (8, 23), (23, 8), (23, 23)):
            if rng.random() < 0.6:
                parts += self._box(
                    x0 + dx,
                    y0 + dy,
                    rng.uniform((6, 6, 4), (11, 11, 12)),
                    Material.FACADE,
                    rng.uniform(0.75, 1.15, 3),
                    12,
                )
        for x, y in self._spots(x0, y0, 3):
            parts += self._box(x, y, (0.2, 0.2, 6), Material.BARK, (0.4,) * 3, 2)
        return parts

    def _rooms(self, x0: int, y0: int) -> list[np.ndarray]:
        parts, rng = self._crates(x0, y0, 14), self._rng
        roof = np.array([[(x0 + dx, y0 + dy, CEILING) for dx, dy in ((0, 0), (0, CHUNK), (CHUNK, CHUNK), (CHUNK, 0))]])
        parts.append(surface(split(roof), Material.TILES, (1.5, 1.5, 1.4), 16))  # faces down: unseen from above
        for x, y in ((x0 + dx, y0 + dy) for dx in (0, 16) for dy in (0, 16)):
            tint, tall = rng.uniform(0.7, 1.1, 3), CEILING + 0.3
            parts += self._box(x + 8, y, (rng.uniform(6, 12), 0.4, tall), Material.PLASTER, tint, 4)
            parts += self._box(x, y + 8, (0.4, rng.uniform(6, 12), tall), Material.PLASTER, tint, 4)
            parts += self._box(x + 8, y + 8, (0.8, 0.8, tall), Material.GROUND, (0.9,) * 3, 4)
        return parts
