"""Write a capture in the `csv`, `clip`, `obs` and `segments` layouts."""

import csv as csv_module
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from tests.recorder.capture import Capture, focal_px
from tests.recorder.media import AUDIO_RATE, sha256, tone, write_json, write_jsonl, write_video

ACTIONS = {
    "W": "move_forward",
    "S": "move_back",
    "A": "move_left",
    "D": "move_right",
    "SPACE": "interact",
    "LCTRL": "prone",
}
VIRTUAL_KEYS = {"W": 87, "S": 83, "A": 65, "D": 68, "E": 69, "SPACE": 32, "LCTRL": 162, "LEFT": 1}
EPOCH_MS = 1_790_000_000_000
QPC_HZ, QPC_START = 10_000_000, 91_000_000_000


def csv(root: Path, c: Capture, *, axes: str | None = "RFU", crf: int = 31) -> Path:
    """`axes` is the world's convention; None writes a title that exposes no pose."""
    folder = root / c.name
    write_video(folder / "video.mp4", c.rgb, c.fps, crf=crf)
    height, width = c.rgb.shape[1:3]
    names = {"SPACE": "Space", "LCTRL": "LCtrl"}
    header = [
        "frame_id",
        "timestamp_ms",
        *(f"c2w_m{r}{k}" for r in range(4) for k in range(4)),
        "camera_model",
        "camera_fx",
        "camera_fy",
        "camera_cx",
        "camera_cy",
        "input_keys",
        "input_actions",
        "input_mouse_buttons",
        "input_mouse_dx",
        "input_mouse_dy",
    ]
    with (folder / "frames.csv").open("w", newline="") as file:
        table = csv_module.writer(file, lineterminator="\n")
        table.writerow(header)
        for k in range(len(c)):
            camera = [""] * 21
            if axes:
                camera = [
                    *_camera_to_world(c, k, axes).round(6).ravel(),
                    "pinhole",
                    *focal_px(width, height),
                    width / 2,
                    height / 2,
                ]
            held = sorted(c.keys[k])
            table.writerow(
                [
                    k,
                    round(1000 * k / c.fps),
                    *camera,
                    "|".join(names.get(key, key) for key in held),
                    "|".join(ACTIONS[key] for key in held),
                    "|".join(button.title() for button in c.buttons[k]),
                    *c.mouse[k],
                ]
            )
    write_json(
        folder / "session.json",
        {
            "game_title": c.title,
            "session_id": c.name,
            "fps": float(c.fps),
            "frame_count": len(c),
            "duration_ms": round(1000 * len(c) / c.fps),
            "record_width_px": width,
            "record_height_px": height,
            "platform": "PC",
            **({"axis_convention": axes} if axes else {}),
        },
    )
    write_json(folder / "key_binding.json", {names.get(key, key): [does] for key, does in ACTIONS.items()})
    return folder


def _camera_to_world(c: Capture, k: int, axes: str) -> np.ndarray:
    yaw, pitch = np.radians([c.yaw_deg[k], c.pitch_deg[k]])
    forward = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    right = np.array([np.sin(yaw), -np.cos(yaw), 0])
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([right, np.cross(right, forward), -forward, c.position_m[k] * 32])
    if axes == "RUB":
        matrix[:3] = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]) @ matrix[:3]
    return matrix


def clip(root: Path, c: Capture, *, crf: int = 31) -> Path:
    folder = root / c.name
    write_video(folder / "clip.mp4", c.rgb, c.fps, crf=crf)
    rows = []
    for k in range(len(c)):
        keys, buttons = (held[k - 1] if k else set() for held in (c.keys, c.buttons))
        pressed = lambda names: ["LBUTTON"] * len(names)  # noqa: E731
        rows.append(
            {
                "frame": k,
                "t_s": round(float(k / c.fps), 3),
                "keys": sorted(c.keys[k]),
                "keys_down": sorted(c.keys[k] - keys | c.taps[k]),
                "keys_up": sorted(keys - c.keys[k] | c.taps[k]),
                "mouse": {
                    "dx": int(c.mouse[k, 0]),
                    "dy": int(c.mouse[k, 1]),
                    "buttons": pressed(c.buttons[k]),
                    "buttons_down": pressed(c.buttons[k] - buttons),
                    "buttons_up": pressed(buttons - c.buttons[k]),
                },
            }
        )
    write_jsonl(folder / "clip.jsonl", rows)
    write_json(
        folder / "clip.meta.json",
        {
            "game": c.title,
            "fps": float(c.fps),
            "width": c.rgb.shape[2],
            "height": c.rgb.shape[1],
            "frame_count": len(c),
            "duration_s": float(len(c) / c.fps),
            "clock": "QueryPerformanceCounter",
            "alignment": "action[t] covers frame t to frame t+1",
            "bindings": ACTIONS,
        },
    )
    return folder


def obs(root: Path, c: Capture, *, bias_frames: int = 2) -> Path:
    """Inputs happen `bias_frames` before the picture shows them, and the metadata says so."""
    folder = root / c.name
    write_video(folder / "recording.mp4", c.rgb, c.fps)
    names = {"SPACE": "Space", "LCTRL": "LeftControl"}
    ms = lambda frames: float(1000 * frames / c.fps)  # noqa: E731

    def row(k: int, source: int) -> dict:
        dx, dy = c.mouse[source] if source < len(c) else (0, 0)
        source = min(source, len(c) - 1)
        return {
            "frame": k,
            "timestamp_ms": EPOCH_MS + round(ms(k)),
            "frame_pts_ms": round(ms(k), 3),
            "capture_ns": 5_000_000_000 + round(ms(k) * 1e6),
            "key": [names.get(key, key) for key in sorted(c.keys[source])],
            "mouse": {
                "dx": int(dx),
                "dy": int(dy),
                "x": 160,
                "y": 90,
                "scroll_dy": 0,
                "button": ["LeftButton"] * len(c.buttons[source]),
            },
        }

    write_jsonl(folder / "actions.jsonl", (row(k, k + bias_frames) for k in range(len(c))))
    write_jsonl(folder / "actions_resampled.jsonl", (row(k, k) for k in range(len(c))))
    events = []
    for e in c.events():
        if e.kind == "move":
            body = {"type": "mouse_move", "dx": e.dx, "dy": e.dy, "x": 160, "y": 90}
        elif e.kind.startswith("key"):
            body = {"type": e.kind, "key": names.get(e.name, e.name)}
        else:
            body = {"type": f"mouse_{e.kind}", "button": "LeftButton"}
        at = ms(e.at - bias_frames)
        events.append(body | {"timestamp_ms": EPOCH_MS + int(at), "session_offset_us": round(at * 1000)})
    write_jsonl(folder / "events.jsonl", events)
    write_json(
        folder / "metadata.json",
        {
            "stream_name": c.name,
            "game_name": c.title,
            "platform": "windows",
            "video_meta": {
                "width": c.rgb.shape[2],
                "height": c.rgb.shape[1],
                "fps": round(float(c.fps), 1),
                "total_frames": len(c),
                "duration_ms": round(ms(len(c))),
            },
            "input_latency_bias_ms": round(ms(bias_frames), 3),
        },
    )
    return folder


def segments(root: Path, name: str, runs: list[tuple[Capture, int, bool]]) -> Path:
    """One delivery of several runs, each given as (capture, batch, non_trainable).

    Batch 1 has no audio and no `repeat` flag, and its frames table has lost Ctrl.
    """
    folder = root / name
    tables: dict[str, list[dict]] = defaultdict(list)
    for c, batch, non_trainable in runs:
        session, run = c.name.split(".")
        qpc = lambda at, c=c: QPC_START + round(at * QPC_HZ / c.fps)  # noqa: E731
        length, events = round(10 * c.fps), c.events()
        for index, start in enumerate(range(0, len(c), length)):
            end = min(start + length, len(c))
            key = {"session_id": session, "run_id": run, "segment_id": f"{index:05}"}
            stem = "/".join(key.values())
            video = folder / f"videos/{stem}.mp4"
            write_video(video, c.rgb[start:end], c.fps)
            inside = [e for e in events if start <= e.at < end]
            tables["segments"].append(
                key
                | {
                    "segment_index": index,
                    "video_path": f"videos/{stem}.mp4",
                    "video_bytes": video.stat().st_size,
                    "video_sha256": sha256(video),
                    "num_frames": end - start,
                    "num_events": len(inside),
                    "duration_s": float((end - start) / c.fps),
                    "width": c.rgb.shape[2],
                    "height": c.rgb.shape[1],
                    "fps": float(c.fps),
                    "game_id": c.title,
                    "run_stop_reason": "foreground_lost",
                    "non_trainable": non_trainable,
                    "production_certified": not non_trainable,
                    "qpc_start": qpc(start),
                    "qpc_end": qpc(end),
                    "run_anchor_qpc": QPC_START,
                    "qpc_frequency": QPC_HZ,
                    "run_t_us": round(1e6 * start / c.fps),
                    **_audio(folder, f"audio/{stem}.pcm.zst", float((end - start) / c.fps), batch == 2),
                }
            )
            for k in range(start, end):
                held = sorted(c.keys[k] - ({"LCTRL"} if batch == 1 else set()))
                dx, dy = np.clip(c.mouse[k], -200, 200).tolist()
                tables["frames"].append(
                    key
                    | {
                        "frame": k - start,
                        "session_frame": k,
                        "video_t_us": round(1e6 * (k - start) / c.fps),
                        "output_qpc_start": qpc(k),
                        "output_qpc_end": qpc(k + 1),
                        "keys": [VIRTUAL_KEYS[held_key] for held_key in held],
                        "actions": [ACTIONS[held_key].replace("_", ".") for held_key in held],
                        "pointer_dx": dx,
                        "pointer_dy": dy,
                        "duplicate": False,
                    }
                )
            for e in inside:
                is_key = e.kind.startswith("key")
                tables["events"].append(
                    key
                    | {
                        "seq": len(tables["events"]),
                        "qpc": qpc(e.at),
                        "type": "mouse_move" if e.kind == "move" else e.kind.replace("button", "mouse"),
                        "device": "keyboard:01" if is_key else "mouse:01",
                        "vk": VIRTUAL_KEYS.get(e.name),
                        "dx": e.dx,
                        "dy": e.dy,
                        "absolute": False,
                        "repeat": e.repeat if batch == 2 and is_key else None,
                    }
                )
    (folder / "data").mkdir(exist_ok=True)
    for table, rows in tables.items():
        pq.write_table(pa.Table.from_pylist(rows), folder / f"data/{table}.parquet", compression="zstd")
    return folder


def _audio(folder: Path, relative: str, seconds: float, present: bool) -> dict:
    names = ("path", "bytes", "sha256", "frames", "sample_rate", "channels", "state")
    values: tuple = (None,) * len(names)
    if present:
        path, samples = folder / relative, tone(seconds)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zstandard.compress(samples.tobytes()))
        values = (relative, path.stat().st_size, sha256(path), len(samples), AUDIO_RATE, 2, "ready")
    return {f"audio_{name}": value for name, value in zip(names, values, strict=True)}
