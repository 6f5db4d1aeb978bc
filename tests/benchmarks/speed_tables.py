"""Table conversion of one hour of `engine` logs, beside a plain reader that goes row by row, and a mapping."""

import gc
import hashlib
import json
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import FRAMES, INPUT_EVENTS, POSE_COLUMNS
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.frame_tables.step import MASK_KEYS, convert_tables
from gamerec_platform.steps.streams.step import read_streams
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, Result
from gamerec_platform.store.storage import Storage
from tests.benchmarks.workbench import Row
from tests.recorder.media import write_json, write_jsonl

FPS, QPC_HZ, QPC_START = 60, 10_000_000, 2_333_000_000_000
KEYS = {"W": "W", "A": "A", "S": "S", "D": "D", "E": "E", "Space": "SPACE", "LeftShift": "LSHIFT"}
BINDINGS = {"W": ("forward",), "A": ("left",), "S": ("back",), "D": ("right",), "SPACE": ("jump",), "LEFT": ("fire",)}
MAPPING = f"""
[layouts.mapped]
picture.path = "video/prehud.mp4"

[layouts.mapped.pose]
path = "telemetry/camera.jsonl"
time = "qpc"
ticks_per_s = {QPC_HZ}
start = {QPC_START}
position = ["px", "py", "pz"]
euler = ["yaw", "-pitch", "-roll"]
order = "ZYX"
camera = "FRU"
world = "RBU"
units_per_metre = 100

[layouts.mapped.input]
path = "telemetry/input.jsonl"
time = "qpc"
ticks_per_s = {QPC_HZ}
start = {QPC_START}
type = "type"
types = {{ mouse_down = "button_down", mouse_up = "button_up", window_focus = "focus" }}
key = ["key", "button"]
value = "focused"
mouse = ["dx", "dy"]
scroll = "dy"
"""


def write_logs(folder, frames, events):
    """Nine events in ten are mouse moves. The video is never opened, so an empty file stands for it."""
    random = np.random.default_rng(0)

    def stamp(at):
        return {"frame": int(at), "qpc": QPC_START + round(at * QPC_HZ / FPS)}

    def input_rows():
        # At least 3 ms apart: a release and a press at one moment would be auto-repeat, which the plain reader ignores.
        ticks = np.sort(random.choice(5 * frames, events, replace=False))
        moments, kinds = ((ticks + 0.5) / 5).tolist(), random.random(events).tolist()
        moves, keys = random.integers(-9, 10, (events, 2)).tolist(), random.choice(list(KEYS), events).tolist()
        for at, kind, (dx, dy), key in zip(moments, kinds, moves, keys, strict=True):
            if kind < 0.9:
                yield stamp(at) | {"type": "mouse_move", "x": 960, "y": 540, "dx": dx, "dy": dy}
            elif kind < 0.98:
                yield stamp(at) | {"type": "key_down" if dx > 0 else "key_up", "key": key, "modifiers": []}
            elif kind < 0.995:
                yield stamp(at) | {"type": "mouse_down" if dx > 0 else "mouse_up", "button": "left"}
            elif kind < 0.9999:
                yield stamp(at) | {"type": "scroll", "dy": dy}
            else:
                yield stamp(at) | {"type": "window_focus", "focused": dx > -6, "title": "[redacted]"}

    poses = np.cumsum(random.normal(0, (5, 5, 1, 0.05, 0.2, 0.01), (2 * frames, 6)), axis=0).round(3).tolist()
    names = ("px", "py", "pz", "pitch", "yaw", "roll")
    camera = (stamp(row / 2 + 0.1) | dict(zip(names, pose, strict=True)) for row, pose in enumerate(poses))
    write_jsonl(folder / "telemetry/camera.jsonl", camera)
    write_jsonl(folder / "telemetry/input.jsonl", input_rows())
    write_json(folder / "telemetry/world.json", {"coordinate_system": "lh_z_up", "world_to_meters": 100})
    write_json(folder / "depth/decode_contract.json", {"alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ}})
    write_json(folder / "session.json", {"session_uuid": "hour", "fps": FPS})
    (folder / "video").mkdir()
    (folder / "video/prehud.mp4").touch()


def our_conversion(folder, frames, out, layout="engine"):
    settings, clock = Settings.model_validate(tomllib.loads(MAPPING)), Clock(np.arange(frames + 1) / FPS, FPS)
    (recording,) = discover([str(folder)], settings, Storage(), layout).recordings
    streams = read_streams(LocalLocation(folder), recording, clock, settings.for_session("", layout, None))
    Output(LocalLocation(out), layout).write(
        convert_tables(recording, clock, streams, pa.table({}), Repair(), BINDINGS)
    )


def plain_conversion(folder, frames, out):
    """The two large tables and the logs' hashes. It checks nothing, and writes none of the small tables."""
    poses = {record["frame"]: record for record in _records(folder / "telemetry/camera.jsonl")}
    records = _records(folder / "telemetry/input.jsonl")
    rows, events = ({name: [] for name in shape.names} for shape in (FRAMES, INPUT_EVENTS))
    held, is_focused, record = {"keys": set(), "buttons": set()}, True, next(records)
    for frame in range(frames):
        named = {"session_id": "hour", "frame": frame}
        row = named | {"t_s": frame / FPS, "duration_s": 1 / FPS, "is_unfocused": not is_focused} | _pose(poses[frame])
        row |= {"mouse_dx": 0, "mouse_dy": 0, "scroll": 0, "is_duplicate": False, "follows_pause": False}
        edges = {name: set() for name in ("keys_down", "keys_up", "buttons_down", "buttons_up")}
        while record and record["frame"] == frame:
            _append(events, named | {"t_s": (record["qpc"] - QPC_START) / QPC_HZ} | _apply(record, row, held, edges))
            is_focused, record = record.get("focused", is_focused), next(records, None)
        row |= {name: sorted(names) for name, names in (held | edges).items()}
        used = held["keys"] | held["buttons"] | edges["keys_down"] | edges["buttons_down"]
        row["actions"] = sorted({action for key in used for action in BINDINGS.get(key, ())})
        row["keys_mask"] = sum(1 << MASK_KEYS.index(key) for key in held["keys"])
        _append(rows, row)
    tables = {"frames": pa.table(rows, FRAMES), "input_events": pa.table(events, INPUT_EVENTS)}
    Output(LocalLocation(out), "plain").write(Result(tables))


def _append(columns, row):
    for name, column in columns.items():
        column.append(row.get(name))


def _records(path):
    with path.open("rb") as file:
        hashlib.file_digest(file, "sha256")
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def _pose(record):
    position = record["px"] / 100, -record["py"] / 100, record["pz"] / 100
    angles = ((angle + 180) % 360 - 180 for angle in (-record["yaw"], record["pitch"], record["roll"]))
    return dict(zip(POSE_COLUMNS, (*position, *angles), strict=True))


def _apply(record, row, held, edges):
    """Adds one record to its frame's row, and returns it as a row of `input_events`."""
    kind = record["type"]
    if kind == "mouse_move":
        row["mouse_dx"] += record["dx"]
        row["mouse_dy"] += record["dy"]
        return {"type": kind, "dx": record["dx"], "dy": record["dy"], "repeat": False}
    if kind == "scroll":
        row["scroll"] += record["dy"]
        return {"type": kind, "dy": record["dy"], "repeat": False}
    if kind == "window_focus":
        if not record["focused"]:
            row["is_unfocused"] = True
            for device, names in held.items():
                edges[f"{device}_up"] |= names
                names.clear()
        return {"type": "focus_gained" if record["focused"] else "focus_lost", "repeat": False}
    device, name = ("keys", KEYS[record["key"]]) if "key" in record else ("buttons", record["button"].upper())
    is_down, was_down = kind.endswith("down"), name in held[device]
    if is_down != was_down:
        edges[f"{device}_{'down' if is_down else 'up'}"].add(name)
        held[device] ^= {name}
    return {"type": kind.replace("mouse", "button"), "key": name, "repeat": is_down and was_down}


def _timed(convert, *arguments):
    """The garbage collector is off: its passes over millions of small lists would count against the plain reader."""
    gc.disable()
    try:
        wall, cpu = time.perf_counter(), time.process_time()
        convert(*arguments)
        return time.perf_counter() - wall, time.process_time() - cpu
    finally:
        gc.enable()


def _assert_equal(ours, plain):
    for name in set(plain.column_names) - {"is_typing"}:  # the plain reader does not look for it
        if pa.types.is_floating(plain[name].type):
            np.testing.assert_allclose(ours[name].to_numpy(), plain[name].to_numpy(), atol=1e-9, err_msg=name)
        else:
            assert ours[name].equals(plain[name]), name


def measure():
    """CPU time counts every thread, so it compares on a busy machine too."""
    _compare(frames=600, events=3000)  # so that neither side pays for the libraries' lazy imports
    return _compare(frames=216_000, events=1_000_000)


def _compare(frames, events):
    with tempfile.TemporaryDirectory() as scratch:
        out, folder = Path(scratch), Path(scratch) / "hour"
        write_logs(folder, frames, events)
        ours_s, ours_cpu_s = _timed(our_conversion, folder, frames, out)
        plain_s, plain_cpu_s = _timed(plain_conversion, folder, frames, out)
        for table in ("frames", "input_events"):
            _assert_equal(*(pq.read_table(out / f"{maker}/{table}.parquet") for maker in ("engine", "plain")))
        mapped_s, _ = _timed(our_conversion, folder, frames, out, "mapped")
        same = ["keys", "keys_down", "buttons", "mouse_dx", "scroll", "actions"]
        _assert_equal(*(pq.read_table(out / f"{maker}/frames.parquet", columns=same) for maker in ("mapped", "engine")))
    return [
        Row("one hour of logs", ours_s, ("row-by-row reader", plain_s), faster=5),
        Row("its CPU time", ours_cpu_s, ("row-by-row reader", plain_cpu_s)),
        Row("through a mapping", mapped_s, ("built-in layout", ours_s), at_most=2),
    ]
