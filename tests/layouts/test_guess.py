"""`layout guess` on the files that public tools write, and on names that nobody planned for."""

import tomllib
from contextlib import suppress
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gamerec_platform.guessing.settling import guess_layout
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.settings import Settings
from tests.commands import gamerec
from tests.layouts.invented import OPENCV, save, table
from tests.layouts.stages import audited, converted, found
from tests.layouts.test_worked_mappings import assert_same_pose
from tests.recorder.media import write_video

FRAMES = 20
POSES = "frame,yaw,pitch,x,y,z\n" + "".join(f"{n},{n * 1.5},0,{n},0,1\n" for n in range(FRAMES))
LOGS = [
    POSES,
    POSES.replace("yaw", "a=yaw").replace(",x,", ",-x[0],"),
    "type,key\n" + "key_down,w\nkey_up,w\n" * 3,
    "t,fov,dx,dy\n" + "".join(f"{n // 19},nan,-1,1\n" for n in range(FRAMES)),
    '{"fps": 1e9, "fx": -1, "game": "\\u0000", "world_to_meters": 0, "frames": [{"a": 1}, {"a": []}]}',
    '{"fps": 0.5, "fov": [], "start": "soon"}\n{"yaw": null}\n[1, 2]\n',
    "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n",
    "1 1 0 0 0 1 2 3 1 0.png\n\n2 0.6 0.8 0 0 1 2 3 1 1.png\n",
    "",
]
WORDS = [
    "1",
    "1",
    "n",
    "time",
    "rgb",
    "depth",
    "Take",
    "take",
    "{3F2A-11}",
    "{n}",
    "a\\b",
    "*",
    "[x]",
    "é ",
    "2.5",
    "0" * 20,
]
STEMS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("_".join)
PATHS = st.lists(STEMS, min_size=1, max_size=2).map("/".join)
PICTURES = st.tuples(PATHS, st.sampled_from([".mp4", "#.png", "/#.jpg", "_#_#.png"])).map("".join)
OTHERS = st.tuples(PATHS, st.sampled_from([".csv", ".json", ".jsonl", ".txt", "#.txt", "#.png", ".npy", ".mp4"]))


def plant(root, path, text=POSES):
    """A # stands for each of a few numbers."""
    for file in {root / path.replace("#", str(number)) for number in range(3)}:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".mp4":
            write_video(file, np.zeros((FRAMES, 36, 64, 3), np.uint8), Fraction(30))
        elif file.suffix in (".png", ".jpg"):
            save(file, np.full((18, 32), 99, np.uint8), quality=90)
        else:
            file.write_text(text)


@pytest.mark.parametrize(
    ("video", "log"),
    [("a.mp4", "poses_{3F2A-11}.csv"), ("a.mp4", "logs\\poses.csv"), ("1.mp4", "1_1_1.csv"), ("{x}*.mp4", "{x}*.csv")],
)
def test_a_log_is_drafted_whatever_its_name(tmp_path, video, log):
    plant(tmp_path, video)
    plant(tmp_path, log)
    assert converted(tmp_path, gamerec("layout", "guess", tmp_path).out)["pos_x"] == list(range(FRAMES))


def test_a_list_that_is_named_after_the_pictures_folder_is_no_sessions_name(tmp_path):
    for path in ("eye_rgb/#.jpg", "eye_depth/#.png", "eye_rgb.txt"):
        plant(tmp_path / "take", path, "")
    drafted = tomllib.loads(gamerec("layout", "guess", tmp_path).out)["layouts"]["mine"]
    assert (drafted["picture"]["path"], drafted["depth"]["path"]) == ("{name}_rgb/{n}.jpg", "{name}_depth/{n}.png")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(PICTURES, st.lists(st.tuples(OTHERS.map("".join), st.sampled_from(LOGS)), min_size=1, max_size=4))
@example("a.mp4", [(f"{number}.{suffix}", log) for number, log in enumerate(LOGS) for suffix in ("csv", "json")])
def test_any_tree_gets_a_draft_that_finds_a_session_or_else_a_message(tmp_path_factory, picture, others):
    root = tmp_path_factory.mktemp("tree")
    for path, text in [(picture, ""), *others]:
        plant(root, path, text)
    with suppress(UsageError, ContentError):
        assert found(root, toml=guess_layout(str(root), "mine", Settings()).toml).recordings


def colmap(folder, twin):
    """Its rows are in no order, and each has a line of points after it. Its lens is for images twice the size."""
    quaternions, translations = twin.seen_from_opencv()
    lines = [
        "# Image list with two lines of data per image:",
        "#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME",
    ]
    for n in np.random.default_rng(0).permutation(len(quaternions)):
        lines.append(" ".join(map(str, [n + 1, *np.roll(quaternions[n], 1), *translations[n], 1, f"{n:04}.jpg"])))
        lines.append("12.5 7.5 -1 " * (n % 5))
    table(folder / "sparse/0/images.txt", None, zip(lines))
    (folder / "sparse/0/cameras.txt").write_text("# Camera list\n1 SIMPLE_RADIAL 640 360 320 320 180 0.0\n")


def kitti(folder, twin):
    table(folder / "poses.txt", None, np.dstack([twin.turns @ OPENCV, twin.positions]).reshape(-1, 12).tolist(), " ")
    table(folder / "times.txt", None, ([f"{n / 30:e}"] for n in range(len(twin.turns))))
    (folder / "calib.txt").write_text("".join(f"P{n}: 1.6e+02 0 160 {n} 0 160 90 0 0 0 1 0\n" for n in range(4)))


def with_floats_in_colours(folder, number, metres):
    cv2.imwrite(str(folder / f"{number}.png"), np.nan_to_num(metres, nan=1e4)[..., None].view(np.uint8))


def with_a_z_buffer(folder, number, metres):
    np.save(folder / f"{number}.npy", np.nan_to_num(1 - 0.3 / metres.clip(0.3), nan=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write", "write_map", "first"), [(colmap, with_a_z_buffer, 0), (kitti, with_floats_in_colours, 1)]
)
def test_the_files_of_public_tools_are_certified_by_the_draft_as_it_comes(twin, tmp_path, write, write_map, first):
    """The maps count from `first`."""
    (tmp_path / "depth").mkdir()
    for number, (picture, metres) in enumerate(zip(twin.pictures, twin.metres, strict=True)):
        save(tmp_path / f"images/{number:04}.jpg", picture, quality=95)
        write_map(tmp_path / "depth", number + first, metres)
    write(tmp_path, twin)
    read = audited(tmp_path, drafted := gamerec("layout", "guess", tmp_path, status=0).out)
    [audit], [geometry] = (read.tables[name].to_pylist() for name in ("audits", "geometry"))
    assert (read.status, audit["depth_lag_frames"], audit["fx"], audit["cx"]) == ("certified", 0, 160, 160), drafted
    assert geometry["depth_scale"] == pytest.approx(1, abs=0.1)
    assert_same_pose(read, twin)


@pytest.mark.slow
def test_the_pixels_tell_lost_files_from_another_way_to_count(twin, tmp_path):
    for number in range(120):
        save(tmp_path / f"rgb/{number + 1}.jpg", twin.pictures[number + 1], quality=95)
        save(tmp_path / f"depth/{number}.png", np.nan_to_num(twin.metres[number] * 100).clip(0, 6e4).astype(np.uint16))
    drafted = gamerec("layout", "guess", tmp_path, status=0).out
    assert "first_frame" not in tomllib.loads(drafted)["layouts"]["mine"]["depth"]
