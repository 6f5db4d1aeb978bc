"""Write a tiny recording in each layout, from exactly the rows that a test gives."""

import csv
import io
import json
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from mcap.writer import Writer

from tests.recorder.media import sha256, write_depth, write_json, write_jsonl

FPS = 20  # which `vpt` fixes, and at which a frame lasts a whole 50 ms
QPC_HZ, QPC_START = 10_000_000, 91_000_000_000
EPOCH_NS = 1_790_000_000 * 10**9
MATRIX = [f"c2w_m{row}{column}" for row in range(4) for column in range(4)]
CSV_INPUT = ["input_keys", "input_actions", "input_mouse_buttons", "input_mouse_dx", "input_mouse_dy"]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_struct_array(pa.array(rows)), path)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@cache
def video(frames, fps=FPS, container="mp4", times_ms=None, size=(64, 48)):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as out:
        stream = out.add_stream("libx264", Fraction(fps), options={"preset": "ultrafast", "threads": "1"})
        stream.width, stream.height = size
        if times_ms:
            stream.codec_context.time_base = Fraction(1, 1000)
        for k in range(frames):
            frame = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), 60 + k * 9 % 150, np.uint8), "rgb24")
            if times_ms:
                frame.pts, frame.time_base = times_ms[k], Fraction(1, 1000)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return buffer.getvalue()


def camera_row(frame, **values):
    return {"frame": frame, "px": 0, "py": 0, "pz": 0, "pitch": 0, "yaw": 0, "roll": 0} | values


def engine(folder, frames=4, manifest=None, world=None, contract=None, depth_frames=0, **telemetry):
    """Each further keyword is a log in telemetry/. The manifest lists every file, unless `manifest` has `files`."""
    put(folder / "video/prehud.mp4", video(frames))
    if depth_frames:
        write_depth(folder / "depth/depth.hevc", [500] * depth_frames, (48, 64), Fraction(FPS))
    if contract is not None:
        write_json(folder / "depth/decode_contract.json", contract)
    world = {"engine": "unreal", "coordinate_system": "lh_z_up", "world_to_meters": 100} if world is None else world
    write_json(folder / "telemetry/world.json", world)
    for name, rows in telemetry.items():
        write_jsonl(folder / f"telemetry/{name}.jsonl", rows)
    files = {
        path.relative_to(folder).as_posix(): {"size_bytes": path.stat().st_size, "sha256": sha256(path)}
        for path in folder.rglob("*.*")
    }
    declared = {"session_uuid": folder.name, "game": "Keep", "fps": FPS, "alignment": {"rgb": {"frames": frames}}}
    write_json(folder / "session.json", declared | {"files": files} | (manifest or {}))
    return folder


def matrix_cells(right, up, back, position):
    return dict(zip(MATRIX, np.vstack([np.column_stack([right, up, back, position]), [0, 0, 0, 1]]).flat, strict=True))


def csv_table(folder, rows, frames=None, session=None, fps=FPS):
    frames = frames or len(rows)
    put(folder / "video.mp4", video(frames, fps))
    names = ["frame_id", "timestamp_ms", *MATRIX, "camera_fx", "camera_fy", "camera_cx", "camera_cy", *CSV_INPUT]
    with (folder / "frames.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, names, lineterminator="\n")
        table.writeheader()
        for k, row in enumerate(rows):
            still = {"frame_id": k, "timestamp_ms": round(1000 * k / fps), "input_mouse_dx": 0, "input_mouse_dy": 0}
            table.writerow(still | row)
    declared = {"game_title": "Keep", "session_id": folder.name, "fps": fps, "frame_count": frames}
    write_json(folder / "session.json", declared | (session or {}))
    return folder


def clip(folder, rows, frames=None, meta=None, stem="clip"):
    frames = frames or len(rows)
    put(folder / f"{stem}.mp4", video(frames))
    idle = {"keys": [], "keys_down": [], "keys_up": []}
    mouse = {"dx": 0, "dy": 0, "buttons": [], "buttons_down": [], "buttons_up": []}
    write_jsonl(
        folder / f"{stem}.jsonl",
        (
            {"frame": k, "t_s": k / FPS} | idle | row | {"mouse": mouse | row.get("mouse", {})}
            for k, row in enumerate(rows)
        ),
    )
    write_json(folder / f"{stem}.meta.json", {"game": "Keep", "fps": FPS, "frame_count": frames} | (meta or {}))
    return folder


def obs_event(ms, kind, **fields):
    return {"type": kind, "session_offset_us": round(ms * 1000), **fields}


def obs(folder, frames=4, metadata=None, fps=FPS, name="recording.mp4", **logs):
    put(folder / name, video(frames, fps, "matroska" if name.endswith("mkv") else "mp4"))
    for log, rows in logs.items():
        write_jsonl(folder / f"{log}.jsonl", rows)
    declared = {"stream_name": folder.name, "game_name": "Keep", "platform": "windows", "input_latency_bias_ms": 0}
    video_meta = {"fps": round(float(fps), 1), "total_frames": frames}
    write_json(folder / "metadata.json", declared | {"video_meta": video_meta} | (metadata or {}))
    return folder


def segment_tables(folder, events=(), counts=(3, 3), fps=FPS, run="r0", gap_frames=0, **columns):
    """Writes one run's videos, and returns its rows. An event is (its time in frames, its type, its other fields)."""

    def qpc(at):
        return QPC_START + round(at * QPC_HZ / fps)

    tables, start = {"segments": [], "frames": [], "events": []}, 0
    for index, count in enumerate(counts):
        key = {"session_id": "s", "run_id": run, "segment_id": f"{index:05}"}
        path = f"videos/s/{run}/{index:05}.mp4"
        file = put(folder / path, video(count, fps, size=(16, 16) if count > 100 else (64, 48)))
        own = [event for event in events if start <= event[0] < start + count + gap_frames]
        tables["segments"].append(
            key
            | {"segment_index": index, "video_path": path, "video_bytes": file.stat().st_size}
            | {"video_sha256": sha256(file), "num_frames": count, "num_events": len(own), "fps": float(fps)}
            | {"game_id": "Keep", "qpc_frequency": QPC_HZ, "run_t_us": round(1e6 * start / fps)}
            | columns
        )
        tables["frames"] += [
            key | {"frame": k, "output_qpc_start": qpc(start + k), "output_qpc_end": qpc(start + k + 1)}
            for k in range(count)
        ]
        tables["events"] += [
            key | {"seq": seq, "qpc": qpc(at), "type": kind, "vk": None, "dx": 0, "dy": 0} | fields
            for seq, (at, kind, fields) in enumerate(own)
        ]
        start += count + gap_frames
    return tables


def segments(folder, *runs):
    for name in ("segments", "frames", "events"):
        rows = [row for run in runs for row in run[name]]
        if rows:
            put_table(folder / f"data/{name}.parquet", rows)
        else:
            names = ("session_id", "run_id", "segment_id", "qpc", "type", "vk", "dx", "dy")
            pq.write_table(pa.table(dict.fromkeys(names, pa.nulls(0))), folder / f"data/{name}.parquet")
    return folder


def vpt_row(keys=(), new_keys=(), **fields):
    mouse = {"dx": 0.0, "dy": 0.0, "dwheel": 0.0, "buttons": [], "newButtons": []}
    own = {name: fields.pop(name) for name in mouse if name in fields}
    keyboard = {
        "keys": [f"key.keyboard.{key}" for key in keys],
        "newKeys": [f"key.keyboard.{key}" for key in new_keys],
        "chars": "",
    }
    place = {"xpos": 0.0, "ypos": 64.0, "zpos": 0.0, "yaw": 0.0, "pitch": 0.0}
    return {"mouse": mouse | own, "keyboard": keyboard, "isGuiOpen": False, "hotbar": 0} | place | fields


def vpt(folder, rows, frames=None, stem="player-1"):
    put(folder / f"{stem}.mp4", video(frames or len(rows)))
    write_jsonl(folder / f"{stem}.jsonl", rows)
    return folder


def owa(folder, messages, times_ms=(0, 50, 100, 150), screens=None, stem="desk", encoding="json", **options):
    """A message is (ms on the input's clock, topic, body). By default the two clocks agree."""
    put(folder / f"{stem}.mkv", video(len(times_ms), FPS, "matroska", tuple(times_ms)))
    if screens is None:
        screens = [(ms, {"media_ref": {"uri": f"{stem}.mkv", "pts_ns": ms * 10**6}}) for ms in times_ms]
    with (folder / f"{stem}.mcap").open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start()
        for ms, topic, body in sorted([*((ms, "screen", body) for ms, body in screens), *messages], key=lambda m: m[0]):
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, encoding, 0)
            time_ns = EPOCH_NS + round(ms * 10**6)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return folder


def owl(folder, events, frames=4, held=None, marks=("START", "VIDEO_START")):
    """An event is (ms from the video's start, type, arguments). The recording begins 400 ms before the video."""
    put(folder / "recording.mp4", video(frames))
    start = {"inputs": {"keyboard": [], "mouse": [], "gamepads": {}} if held is None else held}
    opening = [each for each in ((-400, "START", start), (0, "VIDEO_START", [])) if each[1] in marks]
    lines = (
        f'{EPOCH_NS / 1e9 + ms / 1000},{kind},"{json.dumps(arguments, separators=(",", ":"))}"\n'
        for ms, kind, arguments in (*opening, *events)
    )
    put(folder / "inputs.csv", "timestamp,event_type,event_args\n" + "".join(lines))
    declared = {"game_exe": "Keep.exe", "session_id": folder.name, "hardware_id": "machine-4711"}
    declared["hardware_specs"] = {"system": {"hostname": "machine-4711.example", "os": "Windows"}}
    write_json(folder / "metadata.json", declared | {"start_timestamp": EPOCH_NS / 1e9 - 0.4})
    return folder
