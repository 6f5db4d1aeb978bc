"""Marks by which trimmed, shrunk or re-encoded footage is known again: the camera's path around a jolt."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column

RATE = 60  # a second, whatever the video's
SMOOTHING_S, APART_S = 0.1, 0.6
AROUND_S = np.linspace(-1.5, 1.5, 14)
LEAST_JOLT = 4.0  # pixels of a thumbnail a second, each second
HASHES, BITS = 6, 20


def motion_marks(frames: pa.Table, picture: pa.Table) -> dict[str, object]:
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d

    times_s = frames["t_s"].to_numpy()
    ticks_s = np.arange(0, times_s[-1], 1 / RATE)
    if len(ticks_s) < np.ptp(AROUND_S) * RATE:
        return {"t_s": np.zeros(0)}
    steps = np.nan_to_num([column(picture, name, len(frames)) for name in ("shift_x", "shift_y", "zoom")])
    paths = np.array([np.interp(ticks_s, times_s, path) for path in steps.cumsum(axis=1)])
    speeds = gaussian_filter1d(paths, SMOOTHING_S * RATE, order=1) * RATE
    speeds = np.arcsinh(speeds / LEAST_JOLT)  # the tracker is least sure of the fastest ones
    jolts = np.linalg.norm(gaussian_filter1d(speeds, SMOOTHING_S * RATE, order=1), axis=0) * RATE
    marks = np.flatnonzero((jolts == maximum_filter1d(jolts, round(2 * APART_S * RATE))) & (jolts > 1))
    around = marks[:, None] + np.rint(AROUND_S * RATE).astype(int)
    is_inside = (around[:, 0] >= 0) & (around[:, -1] < len(ticks_s))
    shapes = speeds[:, around[is_inside]]
    shapes = np.moveaxis(shapes - shapes.mean(axis=2, keepdims=True), 0, 1).reshape(-1, 3 * len(AROUND_S))
    shapes = (shapes / np.linalg.norm(shapes, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
    # Alike shapes lie on the same sides of most planes, so they share a hash. Stored marks depend on these planes.
    planes = np.sin(np.arange(1, 1 + shapes.shape[1] * HASHES * BITS, dtype=float) ** 2).reshape(shapes.shape[1], -1)
    hashes = (shapes @ planes > 0).reshape(-1, HASHES, BITS) @ (1 << np.arange(BITS)) + (np.arange(HASHES) << BITS)
    return {
        "t_s": ticks_s[marks[is_inside]],
        "shape": pa.FixedSizeListArray.from_arrays(shapes.ravel(), shapes.shape[1]),
        "hashes": pa.FixedSizeListArray.from_arrays(hashes.ravel(), HASHES),
    }
