"""A mapping's logs in every format, as people save them, and what a wrong mapping is told."""

import json
import re
import sys
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gamerec_platform.guessing.settling import CAMERAS
from gamerec_platform.layouts.axes import engine_angles
from gamerec_platform.layouts.mapped import layout as mapped
from gamerec_platform.layouts.mapped.camera import angles_of, in_our_axes
from gamerec_platform.media import stills
from gamerec_platform.model.mapping import DepthValues, Pose, directions
from tests.commands import gamerec
from tests.layouts.invented import save, table
from tests.layouts.stages import audited, converted, found
from tests.recorder.media import write_json, write_jsonl, write_video

FRAMES = 30
COLUMNS = {
    "frame": np.arange(FRAMES),
    "yaw": np.arange(FRAMES) * 1.5,
    "x": np.arange(FRAMES) * 0.25,
    "y": np.zeros(FRAMES),
    "z": np.ones(FRAMES),
    "dx": np.arange(FRAMES) % 3 - 1,
    "dy": np.zeros(FRAMES, int),
    "jump": np.arange(FRAMES) // 5 % 2,
}
ROWS = pa.table(COLUMNS).to_pylist()
POSE = 'euler = "yaw", order = "Z", position = ["x", "y", "z"], camera = "FLU", world = "RFU"'


def toml(log="log.csv", place='frame = "frame"', pose=POSE, picture='path = "video.mp4"', more=""):
    played = 'mouse = ["dx", "dy"], held = { SPACE = "jump" }'
    sections = {
        "picture": picture,
        "pose": f'path = "{log}", {place}, {pose}',
        "input": f'path = "{log}", {place}, {played}',
    }
    return "[layouts.mine]\n" + "".join(f"{key} = {{ {text} }}\n" for key, text in sections.items()) + more


def csv_text(separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [COLUMNS, *(row.values() for row in ROWS)])


@pytest.fixture
def folder(tmp_path):
    write_video(tmp_path / "take/video.mp4", np.zeros((FRAMES, 36, 64, 3), np.uint8), Fraction(30))
    (tmp_path / "take/log.csv").write_text(csv_text())
    return tmp_path / "take"


def assert_is_clean(read):
    assert read.faults == []
    assert (read["yaw_deg"], read["pos_x"]) == (pytest.approx(COLUMNS["yaw"]), pytest.approx(COLUMNS["x"]))
    assert (read["mouse_dx"], read["keys"]) == (COLUMNS["dx"].tolist(), [["SPACE"] * row["jump"] for row in ROWS])


FORMATS = {
    "log.tsv": lambda path: path.write_text(csv_text("\t")),
    "log.jsonl": lambda path: write_jsonl(path, ROWS),
    "list.json": lambda path: write_json(path, ROWS),
    "keyed.json": lambda path: write_json(path, {str(row["frame"]): row for row in ROWS}),
    "columns.json": lambda path: write_json(path, pa.table(COLUMNS).to_pydict()),
    "log.parquet": lambda path: pq.write_table(pa.table(COLUMNS), path),
    "log.npz": lambda path: np.savez(path, **COLUMNS),
    "log.npy": lambda path: np.save(path, np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS))),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_tables(folder, name):
    FORMATS[name](folder / name)
    assert_is_clean(converted(folder, toml(name)))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + csv_text().replace("\n", "\r\n"),
        csv_text(";").replace(".", ","),
        "Export of Tuesday\n\n" + csv_text().upper().replace("\n", "\n,,,,,,,\n"),
        re.sub(",0\n", ",\n", csv_text()),
    ],
    ids=["a BOM and CRLF", "decimal commas", "a title, capitals and empty rows", "blank for a key that is up"],
)
def test_a_table_as_people_save_it(folder, saved):
    (folder / "log.csv").write_bytes(saved.encode())
    assert_is_clean(converted(folder, toml()))
    drafted = gamerec("layout", "guess", folder).out
    assert converted(folder, drafted)["mouse_dx"] == COLUMNS["dx"].tolist()


@pytest.mark.parametrize(
    ("place", "ticks"),
    [
        ('time = "frame"', lambda n: round(n / 30, 3)),
        ('time = "frame", ticks_per_s = 1e9, start = "first"', lambda n: 1_790_000_000 * 10**9 + n * 10**9 // 30),
        (
            'time = "frame", start = { file = "meta.json", field = "began" }',
            lambda n: f"2026-01-01T10:00:0{n / 30:.4f}Z",
        ),
        ('frame = "frame", first_frame = 1000', lambda n: n + 1000),
    ],
)
def test_any_clock(folder, place, ticks):
    write_jsonl(folder / "log.jsonl", [row | {"frame": ticks(row["frame"])} for row in ROWS])
    write_json(folder / "meta.json", {"began": "2026-01-01T11:00:00+01:00"})
    assert_is_clean(converted(folder, toml("log.jsonl", place)))


@pytest.mark.parametrize(
    ("row", "fault"),
    [("3,,0.75,0,1", "pose_gap"), (",4.5,0.75,0,1", "pose_gap"), ("3,4.5,(0.75),0,1", "field_missing")],
)
def test_a_bare_row_with_an_odd_cell_gives_no_wrong_number(folder, row, fault):
    table(folder / "log.csv", None, ([row] if n == 3 else [n, n * 1.5, n / 4, 0, 1] for n in range(FRAMES)))
    pose = POSE.replace('"yaw"', '"row[1]"').replace('["x", "y", "z"]', '"row[2:5]"')
    read = converted(folder, f'[layouts.mine]\npicture.path = "video.mp4"\npose = {{ path = "log.csv", {pose} }}')
    assert (read["pos_x"][2:5], read.faults) == ([0.5, None, 1], [fault])


def test_a_slow_pose_is_null_between_its_rows_and_a_fast_one_is_interpolated(folder):
    for step_s, expected in ((0.1, [0, None, None, 9]), (0.013, [0, 3, 6, 9])):
        table(folder / "log.csv", COLUMNS, ([t, 90 * t, 0, 0, 0, 0, 0, 0] for t in np.arange(0, 1.01, step_s)))
        assert converted(folder, toml(place='time = "frame"'))["yaw_deg"][:4] == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pose": POSE.replace('"yaw"', '"heading"')}, ["log.csv", "'heading' (pose.euler)", "frame, yaw, x, y, z"]),
        ({"pose": POSE.replace(', "z"]', "]")}, ["2 numbers a row for pose.position, which takes 3"]),
        ({"place": 'time = "frame", ticks_per_s = 30000'}, ["30 rows within 0.000967 s", "pose.ticks_per_s"]),
        ({"place": 'time = "frame", start = 5000'}, ["pose.start", "the video from 0 to 1 s"]),
        (
            {"pose": 'quaternion = ["x", "y", "z", "yaw"], order = "xyzw", camera = "RDF", world = "RFU"'},
            ["no rotation in", "pose.quaternion"],
        ),
    ],
)
def test_a_wrong_field_is_named_with_what_the_file_holds(folder, changes, words):
    message = converted(folder, toml(**changes)).message("unreadable")
    assert [each for each in words if each not in message] == [], message


def test_a_wrong_path_is_named_with_the_files_that_are_there(folder):
    [note] = found(folder, toml=toml("poses.csv")).notes
    assert "lacks poses.csv (pose.path)" in note and "its files are log.csv, video.mp4" in note


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (toml(pose=POSE.replace("camera", "camra")), "layouts.mine.pose: unknown key 'camra'; did you mean 'camera'?"),
        (toml(pose=POSE.replace("FLU", "FRU")), "is left-handed, and one is not"),
        (toml("../log.csv"), "layouts.mine.pose.path: '../log.csv' must lead from the session's folder"),
        (toml(picture='path = "{n}.png"'), "layouts.mine.picture: numbered images need `fps`"),
    ],
)
def test_a_mapping_that_cannot_be_right_is_refused_by_its_key(folder, text, words):
    (config := folder.parent / "gamerec.toml").write_text(text)
    assert words in gamerec("audit", folder, "--config", config, status=2).err


def test_unclaimed_files_point_to_the_guess(folder):
    assert (
        "belongs to no session" in (said := gamerec("audit", folder, status=2).err) and "gamerec layout guess" in said
    )


IMAGES = 'path = "rgb/{n}.png", fps = 30'


@pytest.fixture
def images(folder):
    for number in range(FRAMES):
        save(folder / f"rgb/{number}.png", np.full((36, 64, 3), 8 * number, np.uint8))
    return folder


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:60]), "rgb/12.png"),
        (lambda path: save(path, np.zeros((1, 20_000, 3), np.uint8)), "the limit is"),
    ],
)
def test_a_broken_image_is_named(images, spoil, words):
    spoil(images / "rgb/12.png")
    read = audited(images, toml(picture=IMAGES))
    assert read.status in ("withheld", "unreadable")
    assert any(words in finding.message for finding in read.findings if finding.severity == "error"), read.findings


def test_too_many_images_are_refused_before_any_is_opened(images, monkeypatch):
    monkeypatch.setattr(mapped, "MAX_IMAGES", 20)
    [recording] = found(images, toml=toml(picture=IMAGES)).recordings
    assert "more than 20 files, which is the limit" in recording.findings[0].message


def test_a_pickle_is_never_loaded(folder):
    np.save(folder / "log.npy", np.array(ROWS, object), allow_pickle=True)
    assert "pickled objects" in converted(folder, toml("log.npy")).message("unreadable")


def test_another_package_adds_a_format(folder, tmp_path, monkeypatch):
    (site := tmp_path / "site/backwards-1.dist-info").mkdir(parents=True)
    (site / "METADATA").write_text("Metadata-Version: 2.1\nName: backwards\nVersion: 1\n")
    (site / "entry_points.txt").write_text("[gamerec.readers]\nbackwards = backwards:read\n")
    (site.parent / "backwards.py").write_text("import json\ndef read(file): return json.loads(file.read()[::-1])\n")
    (folder / "log.bin").write_text(json.dumps(pa.table(COLUMNS).to_pydict())[::-1])
    mapping = toml("log.bin", 'frame = "frame", format = "backwards"')
    assert "no installed package reads" in converted(folder, mapping).message("unreadable")
    monkeypatch.setattr(sys, "path", [str(site.parent), *sys.path])
    monkeypatch.setattr(stills, "installed_readers", stills.installed_readers.__wrapped__)
    assert_is_clean(converted(folder, mapping))


@pytest.mark.parametrize(
    ("keys", "value", "metres"),
    [
        ({"scale": 0.001}, 2500, 2.5),
        ({"curve": "inverse", "scale": 0.1}, 4, 2.5),
        ({"curve": "log", "scale": 0.5, "offset": -1}, 4, np.e),
        ({}, 0, np.nan),
        ({"none": 255}, 255, np.nan),
    ],
)
def test_depth_curves(keys, value, metres):
    assert DepthValues(**keys).metres(np.array([value])) == pytest.approx([metres], nan_ok=True)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(CAMERAS), st.sampled_from(CAMERAS), st.booleans(), st.integers(0, 99))
def test_a_pose_comes_back_from_any_axes(camera, world, is_reversed, seed):
    ours = np.random.default_rng(seed).uniform(-80, 80, (5, 6))
    forward, left, up = np.moveaxis(Rotation.from_euler("ZYX", ours[:, 3:] * (1, -1, 1), True).as_matrix(), 2, 0)
    turns = directions(world).T @ np.stack([-left, forward, up], axis=2) @ directions(camera)
    positions = ours[:, :3] @ directions(world)
    if is_reversed:
        turns, positions = turns.mT, -(turns.mT @ positions[..., None])[..., 0]
    direction = "world_to_camera" if is_reversed else "camera_to_world"
    turns, positions = in_our_axes(
        turns, positions, Pose(path="p", matrix="m", camera=camera, world=world, direction=direction)
    )
    np.testing.assert_allclose(np.hstack([positions, angles_of(turns)]), ours, atol=1e-9)


@pytest.mark.parametrize(
    ("euler", "order", "camera", "world", "axes"),
    [
        ('"yaw", "-pitch", "-roll"', "ZYX", "FRU", "RBU", "lh_z_up"),
        ('"yaw", "pitch", "roll"', "YXZ", "RUF", "RUF", "lh_y_up"),
    ],
)
def test_the_manuals_recipes_read_angles_as_the_engine_layout_does(folder, euler, order, camera, world, axes):
    angles = np.random.default_rng(0).uniform(-80, 80, (FRAMES, 3))
    write_jsonl(
        folder / "log.jsonl",
        (
            row | dict(zip(("yaw", "pitch", "roll"), own, strict=True))
            for row, own in zip(ROWS, angles.tolist(), strict=True)
        ),
    )
    pose = f'euler = [{euler}], order = "{order}", camera = "{camera}", world = "{world}"'
    read = converted(folder, toml("log.jsonl", pose=pose))
    np.testing.assert_allclose(
        np.transpose([read[f"{name}_deg"] for name in ("yaw", "pitch", "roll")]), engine_angles(angles, axes)
    )


def test_sdls_and_gilrss_names_mean_what_they_do_there(folder):
    events = [[1, "axis", "lefty", -0.5], [2, "press", "LeftTrigger", 1], [3, "press", "LeftTrigger2", 1]]
    table(folder / "pad.csv", ["n", "ev", "code", "value"], events)
    played = 'frame = "n", type = "ev", key = "code", value = "value", types = { axis = "pad_axis", press = "pad" }'
    read = converted(folder, f'[layouts.mine]\npicture.path = "video.mp4"\ninput = {{ path = "pad.csv", {played} }}')
    assert (read["left_stick_y"][4], read["pad_buttons"][2], read["left_trigger"][2:5:2]) == (0.5, ["LB"], [0, 1])
    table(folder / "pad.csv", ["leftx", "lefty"], [[0.25, -0.5]] * FRAMES)
    (folder / "log.csv").unlink()
    assert converted(folder, gamerec("layout", "guess", folder).out)["left_stick_y"][4] == 0.5


def test_a_world_that_stands_on_its_head_is_doubted(folder):
    assert converted(folder, toml(pose=POSE.replace("RFU", "LFD"))).faults == ["pose_not_upright"]


@pytest.mark.parametrize(
    ("types", "words"),
    [('{ a = "key_up", b = "key_down" }', "before it presses"), ('{ a = "key_down" }', "no release")],
)
def test_presses_that_are_read_backwards_or_never_end_are_refused(folder, types, words):
    table(folder / "keys.csv", ["n", "ev", "key"], ([n, "ab"[n % 2], "WASD"[n // 2 % 4]] for n in range(24)))
    mapping = '[layouts.mine]\npicture.path = "video.mp4"\n'
    mapping += f'input = {{ path = "keys.csv", frame = "n", type = "ev", key = "key", types = {types} }}'
    assert words in converted(folder, mapping).message("unreadable")
