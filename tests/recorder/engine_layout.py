"""Write a capture in the `engine` layout."""

from pathlib import Path

import numpy as np

from tests.recorder.capture import Capture, focal_px
from tests.recorder.media import sha256, write_depth, write_json, write_jsonl, write_video

QPC_HZ, QPC_START = 10_000_000, 2_333_000_000_000
K, FAR = 4000.0, 100_000
KEY_NAMES = {"SPACE": "Space", "LCTRL": "LeftControl"}
WORLD = {"engine": "zdoom", "coordinate_system": "lh_z_up", "world_to_meters": 100}


def engine(
    root: Path,
    c: Capture,
    *,
    near_cm: float = 3,
    declared_near_cm: float | None = None,
    transform: int = 2,
    inputs: bool = True,
    everything: bool = False,
    tag_full_range: bool = True,
    crf: int = 31,
) -> Path:
    folder = root / c.name
    write_video(folder / "video/prehud.mp4", c.rgb, c.fps, audio=everything, crf=crf)
    _depth(folder / "depth", c, near_cm, declared_near_cm or near_cm, transform, tag_full_range)
    _telemetry(folder / "telemetry", c, inputs)
    if everything:
        _renditions(folder / "video", c)
        _sidecars(folder / "telemetry", c)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    write_json(
        folder / "session.json",
        {
            "session_uuid": c.name,
            "game": c.title,
            "fps": float(c.fps),
            "world": WORLD,
            "alignment": {"rgb": {"frames": len(c)}},
            "sync_status": "certified",  # the supplier's claim, true or not
            "files": {
                path.relative_to(folder).as_posix(): {"size_bytes": path.stat().st_size, "sha256": sha256(path)}
                for path in files
            },
        },
    )
    return folder


def _stamp(c: Capture, at: float) -> dict:
    return {"frame": int(at), "qpc": QPC_START + round(at * QPC_HZ / c.fps)}


def _depth(folder: Path, c: Capture, near_cm: float, declared: float, transform: int, tag: bool) -> None:
    top = 1023 if transform == 2 else 1020
    height, width = c.depth_m.shape[1:]

    def encode(metres: np.ndarray) -> np.ndarray:
        q = np.log1p(K * metres * 100 / (FAR * near_cm)) / np.log1p(K)
        return np.where(np.isinf(metres), 1023, np.round(np.minimum(q, 1) * top))

    write_depth(folder / "depth.hevc", map(encode, c.depth_m), (height, width), c.fps, tag)
    write_jsonl(
        folder / "depth_meta.jsonl",
        (
            {
                "depth_frame": k,
                "camera_frame": k,
                "timestamp": round(float(k / c.fps), 5),
                "depth_transform": transform,
                "near_plane_cm": declared,
                "width": width,
                "height": height,
            }
            for k in range(len(c.depth_m))
        ),
    )
    sentinel = {"sentinel_code10": 1023, "max_valid_code10": 1020} if transform == 3 else {}
    write_json(
        folder / "decode_contract.json",
        {
            "depth_transform": "log_sentinel_v3" if transform == 3 else 2,
            "vui_full_range": tag,
            "near_plane_cm": declared,
            "fov_horizontal_deg": 106.26,
            "world": WORLD,
            "transform_constants": {"K": K, "far_plane_encode": FAR, **sentinel},
            "intrinsics": {
                **dict(zip(("fx", "fy"), focal_px(width, height), strict=True)),
                "cx": width / 2,
                "cy": height / 2,
                "width": width,
                "height": height,
            },
            "alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ},
            "frame_accounting": {"depth": {"dup_count": 0}, "alignment": {"missing_tick_ranges": []}},
        },
    )


def _telemetry(folder: Path, c: Capture, inputs: bool) -> None:
    write_json(folder / "world.json", WORLD | {"gravity": -980})
    yaw = -np.unwrap(c.yaw_deg, period=360)  # left-handed: y and yaw change sign
    pose = np.column_stack([c.position_m * [100, -100, 100], c.pitch_deg, yaw])
    rows = []
    for k in range(len(pose)):  # two samples a frame; the last is the frame's own
        for at, (x, y, z, pitch, heading) in ((0.1, (pose[max(k - 1, 0)] + pose[k]) / 2), (0.6, pose[k])):
            rows.append(
                _stamp(c, k + at)
                | {
                    "px": round(x, 2),
                    "py": round(y, 2),
                    "pz": round(z, 2),
                    "pitch": round(pitch, 3),
                    "yaw": round((heading + 180) % 360 - 180, 3),
                    "roll": 0.0,
                }
            )
    write_jsonl(folder / "camera.jsonl", rows)
    shots = [e.at for e in c.events() if e.kind == "button_down"]
    write_jsonl(
        folder / "events.jsonl",
        (
            _stamp(c, at)
            | {
                "kind": "weapon_fired",
                "source": "memory_poll",
                "confidence": 255,
                "unit": "raw",
                "arg_i": 0,
                "arg_f": 0.0,
                "label": None,
            }
            for at in shots
        ),
    )
    write_jsonl(
        folder / "state.jsonl",
        (
            _stamp(c, k) | {"field": field, "source": "memory_poll", "unit": unit, "value": value}
            for k in range(0, len(c), 30)
            for field, unit, value in (
                ("health", "normalized_0_1", min(c.health[k] / 100, 1.0)),
                ("active_tool", "raw", 2 + k // 300),
            )
        ),
    )
    if not inputs:
        return
    rows = [_stamp(c, 0) | {"type": "window_focus", "focused": True, "title": "[redacted]"}]
    for e in c.events():
        if e.kind == "move":
            body = {"type": "mouse_move", "x": 160, "y": 90, "dx": e.dx, "dy": e.dy}
        elif e.kind.startswith("key"):
            body = {"type": e.kind, "key": KEY_NAMES.get(e.name, e.name), "modifiers": []}
        else:
            body = {"type": e.kind.replace("button", "mouse"), "button": e.name.lower()}
        rows.append(_stamp(c, e.at) | body)
    write_jsonl(folder / "input.jsonl", rows)


def _renditions(folder: Path, c: Capture) -> None:
    hud = c.rgb.copy()
    hud[:, -len(hud[0]) // 8 :] = (40, 40, 90)
    log_depth = np.log(np.minimum(c.depth_m, 100))
    dy, dx = np.gradient(log_depth, axis=(1, 2))
    normals = np.clip(np.stack([dx * 400, dy * 400, np.full_like(dx, 127)], -1) + 128, 0, 255).astype(np.uint8)
    grey = np.repeat(np.clip((log_depth + 2.3) * 37, 0, 255).astype(np.uint8)[..., None], 3, -1)
    top, bottom = (np.concatenate(pair, 2) for pair in ((c.rgb, hud), (grey, normals)))
    for name, rgb in (
        ("posthud", hud),
        ("normals", normals),
        ("mosaic", np.concatenate([top, bottom], 1)[:, ::2, ::2]),
    ):
        write_video(folder / f"{name}.mp4", np.ascontiguousarray(rgb), c.fps, crf=42)
    write_json(
        folder / "mosaic_layout.json",
        {"top_left": "prehud", "top_right": "posthud", "bottom_left": "depth", "bottom_right": "normals"},
    )


def _sidecars(folder: Path, c: Capture) -> None:
    """Made-up rows: they show the shape of these files and describe nothing in the picture."""
    write_jsonl(folder / "gameclock.jsonl", (_stamp(c, k) | {"value": float(k / c.fps)} for k in range(0, len(c), 60)))
    write_jsonl(
        folder / "inventory.jsonl",
        [
            _stamp(c, 12)
            | {
                "container": "toolbar",
                "slot": 1,
                "item_id": 2,
                "item_name": "Handgun",
                "count": 1,
                "ammo": 50,
                "decay": 0.0,
            }
        ],
    )
    write_jsonl(
        folder / "quest.jsonl",
        [
            _stamp(c, 40)
            | {"quest": "Find the exit", "objective": "Open a door", "progress": 0, "goal": 1, "state": "active"}
        ],
    )
    write_jsonl(folder / "ability.jsonl", [_stamp(c, 90) | {"name": "Armour", "level": 1, "value": 0, "state": "idle"}])
    write_jsonl(
        folder / "annotation.jsonl",
        [{"start_frame": 30, "end_frame": 120, "label": "exploring", "category": "movement", "confidence": 0.8}],
    )
