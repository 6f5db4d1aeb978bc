"""Check sound sessions from their files, with neither gamerec nor the recorder's geometry.

python -m tests.games.verify CORPUS ID...

Each third picture is warped into the next by the depth, pose and lens, at lags -2 to 2. The error must be least at 0.
Also counts lone spikes of the pose, which a wrongly chosen matrix would give, and correlates the mouse with the yaw.
"""

import sys
from collections import deque
from pathlib import Path

import av
import cv2
import numpy as np

from tests.games.layout import POSE, read, write

np.seterr(invalid="ignore", divide="ignore")
LAGS, STRIDE, EVERY = range(-2, 3), 6, 3


def luma(path: Path, dtype: str):
    with av.open(str(path)) as source:
        for plane in (frame.planes[0] for frame in source.decode(video=0)):
            yield np.frombuffer(bytes(plane), dtype).reshape(plane.height, -1)[:, : plane.width]


def axes(pose: np.ndarray) -> np.ndarray:
    """Forward, right and up."""
    (sy, sp, sr), (cy, cp, cr) = np.sin(np.radians(pose[3:])), np.cos(np.radians(pose[3:]))
    right, up = np.array([-sy, cy, 0]), np.array([-sp * cy, -sp * sy, cp])
    return np.array([[cp * cy, cp * sy, sp], cr * right - sr * up, cr * up + sr * right])


def errors(folder: Path, poses: np.ndarray, zoom: dict) -> dict[int, list[float]]:
    """By frame: grey levels of error at each lag of the pose, at each of the depth, and without any warp."""
    contract = read(folder / "depth/decode_contract.json")
    lens, (k_curve, far) = contract["intrinsics"], contract["transform_constants"].values()
    v, u = np.mgrid[3 : lens["height"] : STRIDE, 3 : lens["width"] : STRIDE]
    x, y = (u + 0.5 - lens["cx"]) / lens["fx"], (lens["cy"] - v - 0.5) / lens["fy"]
    turns, window, found = [axes(pose) for pose in poses], deque(maxlen=5), {}

    def error(k: int, pose_lag: int, depth_lag: int) -> float:
        codes, a = window[2 + depth_lag][1][v, u], k + pose_lag
        cm = ((1 + k_curve) ** (codes / 1023) - 1) / k_curve * far * contract["near_plane_cm"]
        before, after = zoom.get(str(k), 1), zoom.get(str(k + 1), 1)
        points = np.stack([cm, x / before * cm, y / before * cm], -1) @ turns[a] + poses[a, :3] - poses[a + 1, :3]
        ahead, right, up = np.moveaxis(points @ turns[a + 1].T, -1, 0)
        to = lens["cx"] - 0.5 + after * lens["fx"] * right / ahead, lens["cy"] - 0.5 - after * lens["fy"] * up / ahead
        seen = cv2.remap(window[3][0].astype("f4"), *np.float32(to), cv2.INTER_LINEAR, borderValue=np.nan)
        misses = np.minimum(abs(seen - window[2][0][v, u]), 30)[
            (ahead > 0) & (cm > 50) & (codes < 1020) & np.isfinite(seen)
        ]
        return float(misses.mean()) if misses.size > 200 else np.nan

    for last, pair in enumerate(
        zip(luma(folder / "video/prehud.mp4", "u1"), luma(folder / "depth/depth.hevc", "<u2"), strict=False)
    ):
        window.append(pair)
        if (k := last - 2) >= 2 and k % EVERY == 0 and last + 1 < len(poses):
            plain = np.minimum(abs(window[3][0][v, u].astype("f4") - window[2][0][v, u]), 30).mean()
            found[k] = [*(error(k, lag, 0) for lag in LAGS), *(error(k, 0, lag) for lag in LAGS), float(plain)]
    return found


def verify(corpus: Path, name: str) -> dict:
    folder, notes = corpus / "recordings/sound" / name, read(corpus / "notes" / f"{name}.json")
    poses = np.array([[row[key] for key in POSE] for row in read(folder / "telemetry/camera.jsonl")])
    by_frame = errors(folder, poses, notes["zoom"])
    table = np.array([row for row in by_frame.values() if np.isfinite(row).all()])
    seconds = table[: len(table) // 10 * 10].reshape(-1, 10, 11).mean(axis=1)
    moving = seconds[seconds[:, :5].max(axis=1) > 1.1 * seconds[:, :5].min(axis=1)]
    step, skip = (np.linalg.norm(poses[n:, :3] - poses[:-n, :3], axis=1) for n in (1, 2))
    result = {
        "pose": table[:, :5].mean(axis=0).round(2).tolist(),
        "depth": table[:, 5:10].mean(axis=0).round(3).tolist(),
        "unwarped": round(table[:, 10].mean(), 2),
        "windows_best_at_0": [int((moving[:, :5].argmin(axis=1) == 2).sum()), len(moving)],
        "pose_spikes": (np.flatnonzero(np.minimum(step[:-1], step[1:]) > 2 * skip + 50) + 1).tolist(),
    }
    if (path := folder / "telemetry/input.jsonl").exists():
        mouse, turn = np.zeros(len(poses)), np.diff(np.unwrap(poses[:, 3], period=360), append=np.nan)
        for row in read(path):
            mouse[row["frame"]] += row.get("dx", 0)
        known = abs(turn) < 40
        result["input"] = [round(np.corrcoef(np.roll(mouse, -lag)[known], turn[known])[0, 1], 3) for lag in LAGS]
    write(
        corpus / "checks" / f"{name}.json",
        result | {"by_frame": {k: np.nan_to_num(row, nan=-1).round(2).tolist() for k, row in by_frame.items()}},
    )
    return result


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(
            name,
            *(f"{key}={np.asarray(value).tolist()}" for key, value in verify(Path(sys.argv[1]), name).items()),
            flush=True,
        )
