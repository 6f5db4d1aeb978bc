"""Triangles with baked light. A vertex is x, y, z, u, v, material, red, green, blue."""

from collections.abc import Sequence

import numpy as np

from tests.recorder3d.textures import Material

Vec = Sequence[float] | np.ndarray
SUN = np.array([0.45, 0.3, 0.84])
_CORNERS = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])
_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def split(quads: np.ndarray) -> np.ndarray:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def surface(triangles: np.ndarray, material: Material, tint: Vec, tile_m: float) -> np.ndarray:
    """Light counter-clockwise triangles, and map the texture along each one's main axis."""
    normal = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    axes = np.array([[1, 2], [0, 2], [0, 1]])[abs(normal).argmax(1)]
    out = np.empty((len(triangles), 3, 9), np.float32)
    out[..., :3] = triangles
    out[..., 3:5] = np.take_along_axis(triangles, axes[:, None], 2) / tile_m
    out[..., 5] = material
    out[..., 6:] = (0.85 + 0.4 * normal @ SUN)[:, None, None] * np.asarray(tint)
    return out.reshape(-1, 9)


def box(base: Vec, size: Vec, material: Material, tint: Vec, tile_m: float = 2) -> np.ndarray:
    """`base` is the middle of the bottom face."""
    return surface(split((_CORNERS * size + base)[_FACES]), material, tint, tile_m)


def spindle(base: Vec, radius: float, below: float, above: float, material: Material, tint: Vec) -> np.ndarray:
    """Two six-sided cones that share a ring at `base`: a crown, a bush or a rock."""
    angle = np.linspace(0, 2 * np.pi, 7) + base[0]
    ring = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]) * radius
    top, bottom = np.tile([0, 0, above], (6, 1)), np.tile([0, 0, -below], (6, 1))
    cones = np.concatenate([np.stack([ring[:-1], ring[1:], top], 1), np.stack([ring[1:], ring[:-1], bottom], 1)])
    return surface(cones + base, material, tint, 5)


def person(tint: Vec) -> np.ndarray:
    """Models face +x."""
    legs = [box((0, y, 0), (0.2, 0.18, 0.85), Material.BARK, (0.3, 0.3, 0.45)) for y in (-0.12, 0.12)]
    return np.concatenate(
        [
            *legs,
            box((0, 0, 0.85), (0.3, 0.62, 0.65), Material.LEAVES, tint),
            box((-0.22, 0, 0.95), (0.18, 0.36, 0.45), Material.CRATE, (0.6, 0.5, 0.3), 0.8),
            box((0, 0, 1.53), (0.24, 0.22, 0.26), Material.PLASTER, (1, 0.75, 0.6)),
        ]
    )


def car(tint: Vec) -> np.ndarray:
    wheels = [box((x, y, 0), (0.7, 0.3, 0.65), Material.BARK, (0.15,) * 3) for x in (-1.3, 1.3) for y in (-0.85, 0.85)]
    lamps = [box((-2.1, y, 0.6), (0.06, 0.4, 0.18), Material.PLASTER, (2, 0.3, 0.2)) for y in (-0.6, 0.6)]
    return np.concatenate(
        [
            *wheels,
            *lamps,
            box((0, 0, 0.3), (4.2, 1.8, 0.6), Material.PLASTER, tint),
            box((-0.3, 0, 0.9), (2.1, 1.6, 0.5), Material.FACADE, (0.4, 0.45, 0.55), 3),
        ]
    )


def weapon() -> np.ndarray:
    return np.concatenate(
        [
            box((0.1, 0, 0), (0.5, 0.08, 0.09), Material.CRATE, (0.4, 0.42, 0.45), 0.3),
            box((0.5, 0, 0.04), (0.35, 0.03, 0.03), Material.BARK, (0.3,) * 3, 0.3),
            box((0.1, 0, 0.09), (0.1, 0.02, 0.025), Material.BARK, (0.25,) * 3, 0.3),
            box((0.05, 0.02, -0.1), (0.4, 0.15, 0.1), Material.LEAVES, (0.5, 0.55, 0.35), 0.6),
        ]
    )
