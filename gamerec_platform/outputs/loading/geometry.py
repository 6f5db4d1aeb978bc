"""A window's cameras as models take them, and what they and the depth imply for each pixel.

The axes are OpenCV's: x right, y down and z forward. Pixel (0, 0) covers the square from (0, 0) to (1, 1), as the
intrinsics have it. NaN is what is not known.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import max_pool2d

# The columns are the camera's right, down and forward, in the axes of a body that faces +x with z up.
CAMERA_IN_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
SAME_SURFACE = 1.05  # Two distances that differ by less than this factor are of one surface.
GLANCES_S = (0.07, 0.2, 0.5, 1.0)  # A thing that moves has left its place so much earlier or later.


def cameras_to_world(poses: np.ndarray) -> np.ndarray:
    """Return (rows, 4, 4), relative to the first row. An angle that a game never logs, such as roll, is 0."""
    poses = poses.astype(np.float64)
    angles = poses[:, 3:] * (1, -1, 1)  # Pitch is up, and a turn about the body's left is down.
    angles[:, 1:][:, np.isnan(angles[:, 1:]).all(axis=0)] = 0
    is_known, rotations = np.isfinite(angles).all(axis=1), np.full((len(poses), 3, 3), np.nan)
    if is_known.any():
        rotations[is_known] = Rotation.from_euler("ZYX", angles[is_known], degrees=True).as_matrix() @ CAMERA_IN_BODY
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations[0].T @ rotations, (poses[:, :3] - poses[0, :3]) @ rotations[0]
    matrices[np.isnan(matrices[:, 0, 0])] = np.nan
    return matrices.astype(np.float32)


class Carried(NamedTuple):
    """Where the surface of each pixel of one row lies in another, if it stands still."""

    places: torch.Tensor  # 2 × height × width, in pixels.
    distances: torch.Tensor
    nearest: torch.Tensor  # The least and the greatest depth that the other row has around that place.
    furthest: torch.Tensor


@dataclass(frozen=True)
class Views:
    cameras: torch.Tensor  # rows × 4 × 4
    lenses: torch.Tensor  # rows × 4
    depth: torch.Tensor  # rows × height × width, in the cameras' unit.

    @cached_property
    def _pixels(self) -> torch.Tensor:
        height, width = self.depth.shape[1:]
        return torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")) + 0.5

    def _directions(self, row: int) -> torch.Tensor:
        """Return 3 × height × width in the row's own camera, with a z of 1."""
        focal, centre = self.lenses[row].view(2, 2, 1, 1)
        return torch.cat([(self._pixels - centre) / focal, torch.ones_like(self._pixels[:1])])

    def rays(self) -> torch.Tensor:
        """Return rows × 6 × height × width: each ray's moment about the origin, and then its unit direction."""
        rays = torch.empty(len(self.cameras), 6, *self.depth.shape[1:])
        for row, camera in enumerate(self.cameras):
            directions = torch.einsum("ij,jhw->ihw", camera[:3, :3], self._directions(row))
            rays[row, 3:] = directions * directions.square().sum(dim=0).rsqrt()
            rays[row, :3] = torch.linalg.cross(camera[:3, 3, None, None], rays[row, 3:], dim=0)
        return rays

    def flow(self) -> torch.Tensor:
        """Return rows × 2 × height × width: how far each pixel goes until the next row, unless it is then unseen."""
        flow = torch.full((len(self.cameras), 2, *self.depth.shape[1:]), torch.nan)
        for row in range(len(self.cameras) - 1):
            carried = self._carried(row, row + 1)
            is_seen = carried.distances < SAME_SURFACE * carried.furthest
            flow[row] = torch.where(is_seen, carried.places - self._pixels, torch.nan)
        return flow

    def moving(self, rows_a_second: float) -> torch.Tensor:
        """Return rows × height × width: 1 where another row sees through the pixel's place, and 0 where it sees it."""
        rows, moving = len(self.cameras), torch.full_like(self.depth, torch.nan)
        reaches = {way * max(1, round(seconds * rows_a_second)) for seconds in GLANCES_S for way in (-1, 1)}
        for row in range(rows):
            for other in {min(max(row + reach, 0), rows - 1) for reach in reaches} - {row}:
                carried = self._carried(row, other)
                is_seen = carried.distances < SAME_SURFACE * carried.furthest
                has_left = SAME_SURFACE * carried.distances < carried.nearest
                moving[row] = torch.fmax(moving[row], torch.where(is_seen, has_left, torch.nan))
        return moving

    @cached_property
    def _bounds(self) -> torch.Tensor:
        """Return rows × 2 × pixels: the least and the greatest depth around each pixel. The sky is far away."""
        depth = self.depth.nan_to_num(torch.inf)[:, None]
        return torch.cat([-max_pool2d(-depth, 3, 1, 1), max_pool2d(depth, 3, 1, 1)], dim=1).flatten(2)

    def _carried(self, row: int, other: int) -> Carried:
        own, theirs, (height, width) = self.cameras[row], self.cameras[other], self.depth.shape[1:]
        turn, travel = theirs[:3, :3].T @ own[:3, :3], theirs[:3, :3].T @ (own[:3, 3] - theirs[:3, 3])
        points = torch.einsum("ij,jhw->ihw", turn, self._directions(row) * self.depth[row]) + travel[:, None, None]
        focal, centre = self.lenses[other].view(2, 2, 1, 1)
        x, y = places = points[:2] / points[2] * focal + centre
        is_inside = (points[2] > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
        nearest, furthest = self._bounds[other][:, torch.where(is_inside, y.long() * width + x.long(), 0)]
        return Carried(places, torch.where(is_inside, points[2], torch.nan), nearest, furthest)
