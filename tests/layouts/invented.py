"""One session of the second engine, written as recorders of other habits would write it."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from scipy.spatial.transform import Rotation

from gamerec_platform.media.depth import metres_by_code
from gamerec_platform.media.images import plane
from tests.layouts.stages import Converted, converted
from tests.recorder.media import write_json, write_jsonl

OPENCV, UNITY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]])
OPENGL_WORLD = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
START_MS = 1_790_000_000_000


@dataclass
class Twin:
    """A session in the `engine` layout."""

    folder: Path

    @cached_property
    def read(self) -> Converted:
        return converted(self.folder)

    @property
    def video(self):
        return self.folder / "video/prehud.mp4"

    @property
    def lens(self):
        return self.read.facts["intrinsics"]

    @cached_property
    def pictures(self):
        with av.open(str(self.video)) as file:
            return [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]

    @cached_property
    def metres(self):
        """NaN for the sky."""
        with av.open(str(self.folder / "depth/depth.hevc")) as file:
            codes = np.array([plane(frame, np.uint16).copy() for frame in file.decode(video=0)])
        return metres_by_code(self.read.recording.depth)[codes].astype(np.float32)

    def columns(self, *names):
        return np.column_stack([self.read[name] for name in names])

    @property
    def positions(self):
        return self.columns("pos_x", "pos_y", "pos_z")

    @property
    def turns(self):
        """From a camera of forward, left and up to our world."""
        angles = self.columns("yaw_deg", "pitch_deg", "roll_deg") * (1, -1, 1)
        return Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()

    def seen_from_opencv(self):
        """World to camera: quaternions with w last, and translations."""
        turns = (self.turns @ OPENCV).mT
        return Rotation.from_matrix(turns).as_quat(), -(turns @ self.positions[..., None])[..., 0]

    @property
    def events(self):
        return [row for row in self.read.tables["input_events"].to_pylist() if not row["type"].startswith("focus")]


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **(options or {"compress_level": 1}))


def table(path, header, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in [*[header] * bool(header), *rows]))


def lab(root, twin):
    """Numbered images, EXR depth, world-to-camera quaternions, and events by the millisecond."""
    folder = root / "take-1"
    (folder / "depth").mkdir(parents=True)
    for number, (picture, metres) in enumerate(zip(twin.pictures, twin.metres, strict=True), start=1):
        save(folder / f"rgb/{number:05}.png", picture)
        with OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"Z": np.nan_to_num(metres, nan=np.inf)}) as file:
            file.write(str(folder / f"depth/{number:05}.exr"))
    quaternions, translations = twin.seen_from_opencv()
    rows = ([n, *np.roll(q, 1), *t] for n, (q, t) in enumerate(zip(quaternions, translations, strict=True), start=1))
    table(folder / "poses.csv", ["frame", "qw", "qx", "qy", "qz", "tx", "ty", "tz"], rows)
    kinds = {"key_down": "KeyPress", "key_up": "KeyRelease", "mouse_move": "Motion"}
    kinds |= {"button_down": "ButtonPress", "button_up": "ButtonRelease"}
    events = (
        {"time_ms": START_MS + round(1000 * row["t_s"], 1), "event": kinds[row["type"]]}
        | ({"key": row["key"].lower()} if row["key"] else {"dx": row["dx"], "dy": row["dy"]})
        for row in twin.events
    )
    write_jsonl(folder / "input.jsonl", events)
    lens = {name: twin.lens[name] for name in ("fx", "fy", "cx", "cy")}
    write_json(folder / "meta.json", {"game": "Breach", "fps": 30, "start_ms": START_MS, "camera": lens})
    return folder


LAB = """
[layouts.lab]
title = { file = "meta.json", field = "game" }
picture = { path = "rgb/{n}.png", fps = 30 }
depth = { path = "depth/{n}.exr" }
intrinsics = { fx = { file = "meta.json", field = "camera.fx" } }

[layouts.lab.pose]
path = "poses.csv"
frame = "frame"
quaternion = ["qw", "qx", "qy", "qz"]
order = "wxyz"
position = ["tx", "ty", "tz"]
direction = "world_to_camera"
camera = "opencv"
world = "RFU"
units_per_metre = 1

[layouts.lab.input]
path = "input.jsonl"
time = "time_ms"
ticks_per_s = 1000
start = { file = "meta.json", field = "start_ms" }
type = "event"
types = { KeyPress = "key_down", KeyRelease = "key_up", Motion = "mouse_move", ButtonPress = "button_down", ButtonRelease = "button_up" }
key = "key"
mouse = ["dx", "dy"]
"""  # noqa: E501


def studio(root, twin):
    """Sessions side by side: a video, one Parquet row a frame with Unity's angles, and depth in millimetres."""
    (root / "videos").mkdir(parents=True)
    (root / "logs").mkdir()
    shutil.copy(twin.video, root / "videos/run_07.mp4")
    for number, metres in enumerate(twin.metres):
        save(root / f"depth/run_07/{number}.png", np.where(metres < 65, np.rint(metres * 1000), 0).astype(np.uint16))
    turns = UNITY @ twin.turns @ np.array([[0, 0, 1], [-1, 0, 0], [0, 1, 0]])
    angles = Rotation.from_matrix(turns).as_euler("YXZ", degrees=True) % 360
    columns = {
        "CamPos": (100 * twin.positions @ UNITY).tolist(),
        **dict(zip(("CamYaw", "CamPitch", "CamRoll"), angles.T, strict=True)),
        "FieldOfView": np.full(len(angles), np.degrees(2 * np.arctan(90 / twin.lens["fy"]))),
        "Keys": [[key.title() for key in keys] for keys in twin.read["keys"]],
        "MouseButtons": twin.read["buttons"],
        "MouseDelta": twin.columns("mouse_dx", "mouse_dy").tolist(),
    }
    pq.write_table(pa.table(columns), root / "logs/run_07.parquet")
    return root


STUDIO = """
[layouts.studio]
picture.path = "videos/{name}.mp4"
depth = { path = "depth/{name}/{n}.png", scale = 0.001 }
intrinsics = { path = "logs/{name}.parquet", fov_y = "FieldOfView" }
input = { path = "logs/{name}.parquet", keys = "Keys", buttons = "MouseButtons", mouse = "MouseDelta" }

[layouts.studio.pose]
path = "logs/{name}.parquet"
euler = ["CamYaw", "CamPitch", "CamRoll"]
order = "YXZ"
position = "CamPos"
camera = "RUF"
world = "RUF"
units_per_metre = 100
"""


def rig(root, twin):
    """NumPy arrays of OpenGL's matrices and of inverse depth, and a column for each key."""
    (folder := root / "walk").mkdir(parents=True)
    shutil.copy(twin.video, folder / "video.mp4")
    np.save(folder / "disparity.npy", np.nan_to_num(1 / twin.metres.clip(0.01)))
    matrices = np.tile(np.eye(4), (len(twin.positions), 1, 1))
    matrices[:, :3, :3] = OPENGL_WORLD @ twin.turns @ OPENCV * (1, -1, -1)
    matrices[:, :3, 3] = twin.positions @ OPENGL_WORLD.T
    np.save(folder / "cameras.npy", matrices)
    lens = twin.lens
    table(folder / "K.txt", None, [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]], " ")
    rows = (
        [frame / 30, *(int(name in keys + buttons) for name in HELD), dx, dy]
        for frame, (keys, buttons, dx, dy) in enumerate(
            zip(*(twin.read[name] for name in ("keys", "buttons", "mouse_dx", "mouse_dy")), strict=True)
        )
    )
    table(folder / "controls.tsv", ["t", *HELD.values(), "mouse_dx", "mouse_dy"], rows, "\t")
    return folder


HELD = {key: f"key_{key.lower()}" for key in ("W", "A", "S", "D", "SPACE", "LSHIFT")} | {"LEFT": "lmb"}
RIG = f"""
[layouts.rig]
picture.path = "video.mp4"
depth = {{ path = "disparity.npy", curve = "inverse" }}
pose = {{ path = "cameras.npy", matrix = "row", camera = "opengl", world = "RUB", units_per_metre = 1 }}
intrinsics = {{ fx = {{ file = "K.txt", field = "row[0]" }} }}

[layouts.rig.input]
path = "controls.tsv"
time = "t"
mouse = ["mouse_dx", "mouse_dy"]
held = {{ {", ".join(f"{key.replace('LEFT', 'LMB')} = {json.dumps(name)}" for key, name in HELD.items())} }}
"""
INVENTED = {"lab": (lab, LAB), "studio": (studio, STUDIO), "rig": (rig, RIG)}
