"""Another reading of a session's files: what the audit tries against the picture, and what a repair then applies."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import STREAM_COLUMNS
from gamerec_platform.model.recording import DepthEncoding, Frozen
from gamerec_platform.model.schemas import POSE_COLUMNS

NOMINAL_NEAR_M = 0.1  # A z-buffer does not say where its near plane is, so its scale comes from the pose.


def from_z_buffer(values: np.ndarray) -> np.ndarray:
    """Distances from values of 1 − near / z, and NaN for the far plane."""
    return NOMINAL_NEAR_M / np.where(values < 1, 1 - values, np.nan)


class Place(NamedTuple):
    """The part of a depth map that the picture shows, in shares of the map's width and height."""

    width: float = 1.0
    height: float = 1.0
    right: float = 0.0  # The shifts are of its middle from the map's.
    down: float = 0.0

    def source(self, size: int, axis: int) -> np.ndarray:
        """For each of `size` pixels across (axis 0) or down (axis 1), the one that it is taken from."""
        return (np.arange(size) - (size - 1) / 2) * self[axis] + self[axis + 2] * size + (size - 1) / 2

    def taken(self, depth: np.ndarray, absent: float) -> np.ndarray:
        """That part, at the map's own size. What lies outside the map is `absent`."""
        if self == Place():
            return depth
        sources = (self.source(size, axis) for size, axis in zip(depth.shape, (1, 0), strict=True))
        rows, columns = (np.rint(each).clip(-1, len(each)).astype(int) + 1 for each in sources)
        return np.pad(depth, 1, constant_values=absent)[rows][:, columns]


class Correction(Frozen):
    """The defaults read the files as they are declared."""

    depth_flips: tuple[int, ...] = ()  # 0 for upside down, 1 for mirrored
    depth_place: Place = Place()  # after the flips
    depth_is_z_buffer: bool = False
    depth_is_inverse: bool = False
    depth_is_ray_length: bool = False
    depth_k: float | None = None  # of its curve, in place of the declared one
    depth_scale: float | None = None
    radians: tuple[int, ...] = ()  # among yaw, pitch and roll
    angle_axes: tuple[int, int, int] = (1, 2, 3)  # which logged angle is the yaw, the pitch and the roll; signed
    position_axes: tuple[int, int, int] = (1, 2, 3)
    focal_ratio: float = 1.0
    aspect_ratio: float = 1.0  # by which fy is multiplied besides
    centre_shift: tuple[float, float] = (0.0, 0.0)  # of the principal point, in shares of the picture

    def lens(self, fx: float, fy: float, cx: float, cy: float, size: tuple[int, int]) -> tuple[float, ...]:
        """A lens in pixels of a picture of this size, as corrected."""
        right, down = np.multiply(self.centre_shift, size).tolist()
        return fx * self.focal_ratio, fy * self.focal_ratio * self.aspect_ratio, cx + right, cy + down

    @property
    def loses_scale(self) -> bool:
        """Whatever unit the files claim, the corrected depth is not in it."""
        return self.depth_is_inverse or self.depth_is_z_buffer

    def pose(self, poses: np.ndarray) -> np.ndarray:
        """The last axis holds the pose columns."""
        angles = poses[..., 3:] * [np.degrees(1) if axis in self.radians else 1 for axis in range(3)]
        parts = (poses[..., :3], self.position_axes), (angles, self.angle_axes)
        return np.concatenate([values[..., np.abs(axes) - 1] * np.sign(axes) for values, axes in parts], axis=-1)

    def distances(self, codes: np.ndarray, encoding: DepthEncoding, slopes: np.ndarray) -> np.ndarray:
        """Along the optical axis, before `depth_scale`; infinite for sky. `slopes` is each ray's, squared."""
        found = encoding.model_copy(update={"k": self.depth_k or encoding.k}).metres(codes)
        found = np.where(codes > encoding.max_valid_code, np.inf, found)
        if self.depth_is_inverse:
            with np.errstate(divide="ignore"):
                found = 1 / found
        return found / np.sqrt(1 + slopes) if self.depth_is_ray_length else found


class Repair(Frozen):
    """All that later steps do differently from what was delivered. It is among the audit's facts."""

    shifts: dict[str, int] = {}  # a stream's lag throughout
    stretches: dict[str, list[tuple[int, int, int]]] = {}  # or its start, end and lag in each stretch
    correction: Correction = Correction()
    lens: tuple[float, ...] | None = None  # fx, fy, cx, cy in shares of the picture, for ray lengths

    @classmethod
    def of(cls, verdict: Mapping[str, Any]) -> Self:
        return cls(shifts=verdict["shifts"], **verdict.get("repair", {}))

    def facts(self) -> dict[str, Any]:
        rest = self.model_dump(mode="json", exclude={"shifts"}, exclude_defaults=True)
        return {"shifts": self.shifts} | ({"repair": rest} if rest else {})

    def __bool__(self) -> bool:
        return self != Repair()

    def lags(self, stream: str, frames: int) -> np.ndarray:
        """For each frame k, the L for which the stream's row k + L is moved there."""
        lags = np.full(frames, self.shifts.get(stream, 0))
        for start, end, lag in self.stretches.get(stream, ()):
            lags[start:end] = lag
        return lags

    def rows(self, rows: pa.Table) -> pa.Table:
        """Frames that are left without data are null."""
        for stream, columns in STREAM_COLUMNS.items():
            if (lags := self.lags(stream, len(rows))).any():
                source = np.arange(len(rows)) + lags
                moved = pa.array(source, mask=(source < 0) | (source >= len(rows)))
                for name in columns:
                    rows = rows.set_column(rows.column_names.index(name), name, rows[name].take(moved))
        if {"radians", "angle_axes", "position_axes"} & self.correction.model_dump(exclude_defaults=True).keys():
            poses = self.correction.pose(np.column_stack([rows[name].to_numpy() for name in POSE_COLUMNS]))
            poses[:, 3:] = (poses[:, 3:] + 180) % 360 - 180
            for name, values in zip(POSE_COLUMNS, poses.T + 0.0, strict=True):
                rows = rows.set_column(rows.column_names.index(name), name, pa.array(values, from_pandas=True))
        return rows

    def encoding(self, declared: DepthEncoding) -> DepthEncoding:
        """Of the codes that `depth` returns. A scale alone changes no code."""
        scale = 1 if self.correction.depth_is_inverse else self.correction.depth_scale or 1
        return declared.model_copy(update={"far_m": declared.far_m * scale, "k": self.correction.depth_k or declared.k})

    def depth(self, codes: np.ndarray, declared: DepthEncoding) -> np.ndarray:
        if not (self.correction.depth_is_inverse or self.correction.depth_is_ray_length):
            return np.ascontiguousarray(self._placed(codes, declared.codes(np.array(np.nan)).item()))
        return self.encoding(declared).codes(self._distances(codes, declared))

    def metres(self, metres: np.ndarray, declared: DepthEncoding) -> np.ndarray:
        """The same for depth that is finer than its codes."""
        if self.correction == Correction():
            return metres
        if self.correction.depth_is_z_buffer:
            metres = from_z_buffer(metres)
        return self._distances(declared.exact_codes(metres), declared.model_copy(update={"max_valid_code": np.inf}))

    def _placed(self, depth: np.ndarray, absent: float) -> np.ndarray:
        return self.correction.depth_place.taken(np.flip(depth, self.correction.depth_flips), absent)

    def _distances(self, codes: np.ndarray, declared: DepthEncoding) -> np.ndarray:
        correction, (height, width) = self.correction, codes.shape
        codes = self._placed(codes.astype(float), np.nan)
        fx, fy, cx, cy = self.lens or (1, 1, 0, 0)
        x, y = ((np.arange(width) + 0.5) / width - cx) / fx, ((np.arange(height) + 0.5) / height - cy) / fy
        return correction.distances(codes, declared, x**2 + y[:, None] ** 2) * (correction.depth_scale or 1)
