"""The text files of the `engine` and `clip` layouts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.recorder.capture import Capture
from tests.recorder.engine_layout import FAR, QPC_HZ, QPC_START, K
from tests.recorder.media import sha256, write_json, write_jsonl
from tests.recorder3d.encoders import NEAR_CM
from tests.recorder3d.faults import Streams
from tests.recorder3d.spec import Spec

WORLD = {"engine": "recorder3d", "coordinate_system": "lh_z_up", "world_to_meters": 100}
KEY_NAMES = {"SPACE": "Space", "LSHIFT": "LeftShift"}
BINDINGS = {
    "W": "move_forward",
    "S": "move_back",
    "A": "move_left",
    "D": "move_right",
    "SPACE": "jump",
    "LSHIFT": "sprint",
}


def engine(folder: Path, spec: Spec, c: Capture, streams: Streams) -> None:
    """Call this once the video and the depth are written."""
    (width, height), focal = spec.size, streams.focal_px
    write_jsonl(
        folder / "depth/depth_meta.jsonl",
        (
            {
                "depth_frame": k,
                "camera_frame": k,
                "timestamp": round(k / spec.fps, 5),
                "depth_transform": 2,
                "near_plane_cm": NEAR_CM,
                "width": width,
                "height": height,
            }
            for k in range(spec.frames)
        ),
    )
    write_json(
        folder / "depth/decode_contract.json",
        {
            "depth_transform": 2,
            "vui_full_range": True,
            "near_plane_cm": NEAR_CM,
            "world": WORLD,
            "fov_horizontal_deg": round(np.degrees(2 * np.arctan(width / 2 / focal)), 2),
            "transform_constants": {"K": K, "far_plane_encode": FAR},
            "intrinsics": {
                "fx": focal,
                "fy": focal,
                "cx": width / 2,
                "cy": height / 2,
                "width": width,
                "height": height,
            },
            "alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ},
            "frame_accounting": {"depth": {"dup_count": 0}, "alignment": {"missing_tick_ranges": []}},
        },
    )
    write_json(folder / "telemetry/world.json", WORLD)
    write_jsonl(folder / "telemetry/camera.jsonl", _camera(streams.pose, spec.fps))
    write_jsonl(folder / "telemetry/input.jsonl", _input(c, spec.fps))
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "session.json")
    write_json(
        folder / "session.json",
        {
            "session_uuid": c.name,
            "game": c.title,
            "fps": float(spec.fps),
            "world": WORLD,
            "alignment": {"rgb": {"frames": spec.frames}},
            "sync_status": "certified",  # the supplier's claim
            "files": {
                path.relative_to(folder).as_posix(): {"size_bytes": path.stat().st_size, "sha256": sha256(path)}
                for path in files
            },
        },
    )


def clip(folder: Path, spec: Spec, c: Capture) -> None:
    def changes(name: str, held: list[set[str]], k: int) -> dict:
        now, before = held[k], held[k - 1] if k else set()
        spell = (lambda button: f"{button[0]}BUTTON") if name == "buttons" else str
        return {
            name + suffix: sorted(map(spell, names))
            for suffix, names in (("", now), ("_down", now - before), ("_up", before - now))
        }

    write_jsonl(
        folder / "clip.jsonl",
        (
            {
                "frame": k,
                "t_s": round(k / spec.fps, 3),
                **changes("keys", c.keys, k),
                "mouse": {"dx": dx, "dy": dy, **changes("buttons", c.buttons, k)},
            }
            for k, (dx, dy) in enumerate(c.mouse.tolist())
        ),
    )
    write_json(
        folder / "clip.meta.json",
        {
            "game": c.title,
            "fps": float(spec.fps),
            "width": spec.size[0],
            "height": spec.size[1],
            "frame_count": spec.frames,
            "duration_s": spec.frames / spec.fps,
            "bindings": BINDINGS,
        },
    )


def stamp(at: float, fps: int) -> dict:
    return {"frame": int(at), "qpc": QPC_START + round(at * QPC_HZ / fps)}


def _camera(pose: np.ndarray, fps: int) -> Iterator[dict]:
    """Unreal's conventions: centimetres, and y and yaw change sign."""
    for k, (x, y, z, yaw, pitch, roll) in enumerate((pose * (100, -100, 100, -1, 1, 1)).tolist()):
        yield stamp(k + 0.6, fps) | {
            "px": round(x, 2),
            "py": round(y, 2),
            "pz": round(z, 2),
            "pitch": round(pitch, 3),
            "yaw": round((yaw + 180) % 360 - 180, 3),
            "roll": round(roll, 3),
        }


def _input(c: Capture, fps: int) -> Iterator[dict]:
    yield stamp(0, fps) | {"type": "window_focus", "focused": True, "title": "[redacted]"}
    for e in c.events():
        if e.kind == "move":
            yield stamp(e.at, fps) | {"type": "mouse_move", "dx": e.dx, "dy": e.dy}
        elif e.kind.startswith("button"):
            yield stamp(e.at, fps) | {"type": e.kind.replace("button", "mouse"), "button": e.name.lower()}
        elif not e.repeat:
            yield stamp(e.at, fps) | {"type": e.kind, "key": KEY_NAMES.get(e.name, e.name)}
