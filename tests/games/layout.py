"""Write a session in gamerec's `engine` layout."""

import hashlib
import json
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

K, FAR, NEAR_CM, QPC_HZ, QPC_START = 4000.0, 100_000, 3, 10_000_000, 10**12
POSE = ("px", "py", "pz", "yaw", "pitch", "roll")


@contextmanager
def encoder(path: Path, size: tuple[int, int], fps: int):
    """Yields a function that takes a frame: H.264 for an .mp4, else 10-bit HEVC without B-frames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mp4":
        form, codec, pixels, options = "mp4", "libx264", "yuv420p", {"crf": "28", "preset": "veryfast", "threads": "1"}
    else:
        tuned = (
            f"log-level=none:crf=16:keyint={2 * fps}:bframes=0:range=full:pools=none:frame-threads=1:repeat-headers=1"
        )
        form, codec, pixels, options = "hevc", "libx265", "yuv420p10le", {"preset": "ultrafast", "x265-params": tuned}
    with av.open(str(path), "w", format=form) as out:
        stream = out.add_stream(codec, fps, options=options | {"g": str(2 * fps)})
        stream.width, stream.height, stream.pix_fmt = *size, pixels
        yield lambda frame: out.mux(stream.encode(frame))
        out.mux(stream.encode())


def depth_codes(cm: np.ndarray) -> np.ndarray:
    return np.round(np.minimum(np.log1p(cm * np.float32(K / (FAR * NEAR_CM))) / np.float32(np.log1p(K)), 1) * 1023)


def depth_frame(codes: np.ndarray) -> av.VideoFrame:
    frame = av.VideoFrame(codes.shape[1], codes.shape[0], "yuv420p10le")
    for plane, values in zip(frame.planes, (codes, 512, 512), strict=False):
        padded = np.zeros((plane.height, plane.line_size // 2), "<u2")
        padded[:, : plane.width] = values
        plane.update(padded.tobytes())
    return frame


def write(path: Path, value) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a hard link to a sound session's
    rows = value if path.suffix == ".jsonl" else [value]
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def read(path: Path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return rows if path.suffix == ".jsonl" else rows[0]


def stamp(frame: int, fps: float) -> dict:
    return {"frame": frame, "qpc": QPC_START + round((frame + 0.5) * QPC_HZ / fps)}


def write_logs(folder: Path, engine: str, fps: int, size, lens, poses, events: list[tuple[int, dict]]) -> None:
    world, (width, height) = {"engine": engine, "coordinate_system": "lh_z_up", "world_to_meters": 100}, size
    write(folder / "telemetry/world.json", world)
    write(
        folder / "telemetry/camera.jsonl",
        (stamp(k, fps) | dict(zip(POSE, np.round(pose, 3).tolist(), strict=False)) for k, pose in enumerate(poses)),
    )
    if events:
        write(folder / "telemetry/input.jsonl", (stamp(k, fps) | event for k, event in events if 0 <= k < len(poses)))
    write(
        folder / "depth/depth_meta.jsonl",
        (
            {
                "depth_frame": k,
                "timestamp": round(k / fps, 5),
                "depth_transform": 2,
                "near_plane_cm": NEAR_CM,
                "width": width,
                "height": height,
            }
            for k in range(len(poses))
        ),
    )
    write(
        folder / "depth/decode_contract.json",
        {
            "depth_transform": 2,
            "near_plane_cm": NEAR_CM,
            "transform_constants": {"K": K, "far_plane_encode": FAR},
            "intrinsics": dict(
                zip(("fx", "fy", "cx", "cy"), np.round(lens, 3).tolist(), strict=False), width=width, height=height
            ),
            "alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ},
            "frame_accounting": {"alignment": {"missing_tick_ranges": []}},
        },
    )


def write_manifest(folder: Path, title: str, fps: float, frames: int) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "session.json")
    write(
        folder / "session.json",
        {
            "session_uuid": folder.name,
            "game": title,
            "fps": float(fps),
            "alignment": {"rgb": {"frames": frames}},
            "files": {
                path.relative_to(folder).as_posix(): {
                    "size_bytes": path.stat().st_size,
                    "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
                }
                for path in files
            },
        },
    )
