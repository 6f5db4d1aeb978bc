"""Runs of images: which depth map and which row each picture gets, and what its files hold."""

import tomllib
from datetime import datetime, timedelta
from types import SimpleNamespace

import cv2
import numpy as np
import OpenEXR
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.layouts.mapped.runs import runs_in
from gamerec_platform.media.depth import depth_values
from gamerec_platform.media.stills import open_media
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.recording import RecordingInfo, SourceFile
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.scan import step as scan
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader
from gamerec_platform.store.storage import Storage
from tests.commands import gamerec
from tests.layouts.invented import save, table
from tests.layouts.stages import audited, converted, found
from tests.recorder.media import write_json

FRAMES = 20
EVERY = range(FRAMES)
AXES = 'order = "Z", camera = "FLU", world = "RFU"'
NUMBERED = 'picture = { path = "rgb/{n}.png", fps = 10 }'
DEPTH = 'depth = { path = "depth/{n}.png", scale = 0.001 }'
BY_NUMBER = f'pose = {{ path = "log.csv", frame = "n", euler = "yaw", {AXES} }}'
BY_ORDER = f'pose = {{ path = "log.csv", euler = "yaw", {AXES} }}'


def toml(*lines):
    return "\n".join(["[layouts.mine]", *lines])


def write(folder, pictures=EVERY, maps=(), rows=EVERY, name=str):
    """A row's yaw is its frame's number."""
    for number in pictures:
        save(folder / f"rgb/{name(number)}.png", np.full((18, 32, 3), 10 * number, np.uint8))
    for number in maps:
        save(folder / f"depth/{name(number)}.png", np.full((18, 32), 1000 + number, np.uint16))
    lines = ([n, n, f"C:\\take\\rgb\\{name(n)}.JPG", 1, 0] for n in rows)
    table(folder / "log.csv", ["n", "yaw", "file", "dx", "dy"], lines)


def without(*lost):
    return [number for number in EVERY if number not in lost]


def damaged(read):
    return np.flatnonzero(read.tables["flags"]["is_damaged"].fill_null(False)).tolist()


@pytest.mark.parametrize("pose", [BY_NUMBER, BY_ORDER])
def test_with_the_first_picture_and_the_last_map_lost_each_keeps_its_own(tmp_path, pose):
    write(tmp_path, without(0), without(19))
    read = audited(tmp_path, toml(NUMBERED, DEPTH, pose))
    assert [file.path for file in read.recording.present("depth")][:18] == [f"depth/{n}.png" for n in range(1, 19)]
    assert damaged(read) == [18]
    assert converted(tmp_path, toml(NUMBERED, DEPTH, pose))["yaw_deg"] == pytest.approx(without(0))


def test_maps_that_count_from_another_number_need_to_say_so(tmp_path):
    write(tmp_path, maps=range(100, 120))
    assert "depth.first_frame" in found(tmp_path, toml=toml(NUMBERED, DEPTH)).recordings[0].findings[0].message
    [recording] = found(tmp_path, toml=toml(NUMBERED, DEPTH.replace("scale", "first_frame = 100, scale"))).recordings
    assert (recording.present("depth")[3].path, recording.findings) == ("depth/103.png", ())


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(*[st.sets(st.sampled_from(EVERY), max_size=4)] * 3, st.sampled_from(['frame = "n"', 'image = "file"']))
def test_whatever_is_lost_no_picture_gets_anothers_map_or_row(tmp_path_factory, pictures, maps, rows, place):
    write(folder := tmp_path_factory.mktemp("take"), shown := without(*pictures), without(*maps), without(*rows))
    read = converted(folder, toml(NUMBERED, DEPTH, BY_NUMBER.replace('frame = "n"', place)))
    assert read["yaw_deg"] == pytest.approx([None if n in rows else n for n in shown])
    assert read["t_s"] == pytest.approx((np.array(shown) - shown[0]) / 10)
    own = [None if file.is_stand_in else file.path for file in read.recording.present("depth")]
    assert own == [None if n in maps else f"depth/{n}.png" for n in shown]
    assert "error" not in {finding.severity for finding in read.findings}


@pytest.mark.parametrize(("rows", "moved"), [(EVERY, 2), (without(5), None)])
def test_rows_without_numbers_are_of_every_frame_or_of_those_that_are_left(tmp_path, rows, moved):
    write(tmp_path, without(5), rows=rows)
    read = converted(tmp_path, toml(NUMBERED, BY_ORDER, 'input = { path = "log.csv", mouse = ["dx", "dy"] }'))
    assert read["yaw_deg"] == pytest.approx(without(5))
    assert read["mouse_dx"][3:6] == [1, moved, 1]
    assert "rgb/4.png" in read.findings[0].message


def test_what_has_no_numbers_must_fit_a_run_with_gaps_exactly(tmp_path):
    write(tmp_path, without(5, 9), rows=range(19))
    assert "which row is whose" in converted(tmp_path, toml(NUMBERED, BY_ORDER)).message("unreadable")
    np.save(tmp_path / "depth.npy", np.ones((19, 18, 32)))
    assert "count_mismatch" in audited(tmp_path, toml(NUMBERED, 'depth.path = "depth.npy"')).faults


def test_a_session_that_is_decoded_as_before_keeps_the_key_of_its_scan(tmp_path):
    def key(*lines):
        [recording] = found(tmp_path, toml=toml(NUMBERED, *lines)).recordings
        return scan.STEP.settings(SimpleNamespace(recording=recording, settings=mapped, record=mapped))[0][1]

    mapped = SimpleNamespace(mapping=True, quick=False)
    write(tmp_path, maps=EVERY)
    np.save(tmp_path / "depth.npy", np.ones((FRAMES, 18, 32)))
    assert [*key()] == ["fps", "depth", "depth_values", "picture_format"]
    assert [*key('depth.path = "depth.npy"')["depth_values"]] == [
        "curve",
        "scale",
        "offset",
        "none",
        "channel",
        "format",
    ]
    assert key(DEPTH)["media_version"] == 2
    (tmp_path / "rgb/5.png").unlink()
    assert key()["media_version"] == 2


def dated(form):
    return lambda n: (datetime(2026, 12, 31, 23, 59, 59) + timedelta(seconds=n / 10)).strftime(form)[:-3]


@pytest.mark.parametrize(
    ("name", "hole", "ticks"),
    [
        (lambda n: 1_790_000_000_123_456_789 + n * 10**8, "{time}", 10**9),
        (lambda n: f"{1_790_000_000 + n / 10:.3f}", "{time}", 1),
        (dated("%Y_%m_%d_%H_%M_%S_%f"), "{date}", 1),
        (dated("%Y-%m-%dT%H.%M.%S.%f"), "{date}", 1),
        (dated("%Y%m%d%H%M%S%f"), "{date}", 1),
    ],
)
def test_images_that_are_named_by_their_time(tmp_path, name, hole, ticks):
    write(tmp_path / "take", without(5), without(12), name=name)
    picture = f'picture = {{ path = "rgb/{hole}.png", ticks_per_s = {ticks} }}'
    read = converted(tmp_path, toml(picture, DEPTH.replace("{n}", hole), BY_ORDER))
    assert (read["yaw_deg"], read.recording.fps) == (pytest.approx(without(5)), 10)
    assert [n for n, file in zip(without(5), read.recording.present("depth"), strict=True) if file.is_stand_in] == [12]
    [alone] = discover([str(tmp_path / "take/rgb")], Settings(), Storage(), "video").recordings
    assert (alone.session_id, alone.title, alone.fps, alone.findings) == ("take.rgb", "take", 10, ())


def test_numbered_images_alone_are_a_video_at_a_rate_that_is_said_to_be_assumed(tmp_path):
    write(tmp_path, range(3))
    assert "30 fps is assumed" in gamerec("audit", tmp_path, "--layout", "video", "--json").out


def test_a_run_goes_by_the_number_that_changes():
    paths = [f"take2_{n:04}_cam0.png" for n in range(3)] + [f"t{n}.jpg" for n in (0, 33, 67, 100)] + ["a{1}.txt"]
    paths += [f"v1/f{n:03}_{1_790_000_000_000 + 33 * n}.png" for n in range(3)]
    assert sorted(runs_in(paths)) == ["a?1?.txt", "take2_{n}_cam0.png", "t{time}.jpg", "v1/f*_{time}.png"]


@pytest.mark.parametrize("shape", [(18, 32), (18, 32, 3)])
def test_an_8_bit_map_among_16_bit_ones_is_damage(tmp_path, shape):
    write(tmp_path, maps=EVERY)
    save(tmp_path / "depth/7.png", np.full(shape, 4, np.uint8))
    read = audited(tmp_path, toml(NUMBERED, DEPTH))
    assert damaged(read) == [7]
    assert any("depth/7.png has fewer bits" in finding.message for finding in read.findings)


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("P0: 1 0 0\r\nP2: 2.5e+01 0 16 0 0 25 9 0 0 0 1 0\r\n", "P2[0]"),
        ("# Camera list\n1 PINHOLE 32 18 25 25 16 9\n", "pinhole[2]"),
        ("\ufeffMy camera\n\nFocal length = 25.0\n", "focal length"),
        ("25,0;0;16\n0;25,0;9\n", "row[0]"),
        ("25,0 0 16\n0 25,0 9\n", "row[0]"),
        ("cx;fx\n16,5;25,0\n", "fx"),
        ("25,0,16\n0,25,9\n", "row[0]"),
    ],
)
def test_a_value_is_looked_up_in_text(tmp_path, text, field):
    write(tmp_path, range(2))
    (tmp_path / "calib.txt").write_text(text, "utf-8")
    read = converted(tmp_path, toml(NUMBERED, f'intrinsics.fx = {{ file = "calib.txt", field = "{field}" }}'))
    assert read.facts["intrinsics"]["fx"] == 25


def test_a_few_images_get_a_draft_with_the_axes_that_their_kind_of_file_has(tmp_path):
    write(tmp_path, range(4), rows=())
    turned = [[0.8, 0, 0.6, 1], [0.6, 0, -0.8, 2], [0, 1, 0, 3], [0, 0, 0, 1]]
    frames = [{"file_path": f"./rgb/{n}", "transform_matrix": turned} for n in (3, 0, 1)]
    write_json(tmp_path / "transforms.json", {"camera_angle_x": np.pi / 2, "frames": frames})
    drafted = gamerec("layout", "guess", tmp_path).out
    assert tomllib.loads(drafted)["layouts"]["mine"]["pose"]["camera"] == "RUB"
    read = converted(tmp_path, drafted)
    assert (read["pos_z"], read.facts["intrinsics"]["fx"]) == ([3, 3, None, 3], pytest.approx(16))


METRES = np.array([[0.5, 2.0], [37.25, 900.0]], np.float32)


def metres_in(path, **keys):
    recording = RecordingInfo(session_id="a", layout="a", root="a", depth_values=DepthValues(**keys))
    reader, file = SourceReader(LocalLocation(path), path.stat().st_size), SourceFile(path=path.name, stream="depth")
    with open_media(reader, file, recording) as media:
        return recording.depth_values.metres(depth_values(next(media.frames()), path.name))


def bytes_of(values):
    return values[..., None].view(np.uint8)


@pytest.mark.parametrize(
    ("in_opencvs_order", "keys"),
    [
        (bytes_of(np.rint(METRES * 16777.215).astype("<u4"))[..., 2::-1], {"channel": "RGB", "scale": 1 / 16777.215}),
        (bytes_of(METRES), {"channel": "BGRA", "packing": "float"}),
        (np.dstack([(METRES * 64).astype(np.uint16)] * 3), {"scale": 1 / 64}),
    ],
    ids=["24 bits", "a float", "16 bits of grey as colours"],
)
def test_depth_in_colour_channels(tmp_path, in_opencvs_order, keys):
    cv2.imwrite(str(tmp_path / "0.png"), in_opencvs_order)
    np.testing.assert_allclose(metres_in(tmp_path / "0.png", **keys), METRES, atol=1e-4)


def test_colours_are_no_depth_until_the_mapping_says_how(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), bytes_of(METRES))
    with pytest.raises(ContentError, match=r"depth\.channel"):
        metres_in(tmp_path / "0.png")


def test_a_z_buffer_is_read_by_its_planes():
    held = (1 / 0.3 - 1 / METRES.astype(float)) / (1 / 0.3 - 1 / 1000)
    np.testing.assert_allclose(DepthValues(planes=[0.3, 1000]).metres(held), METRES)
    assert DepthValues(planes=0.1).metres(np.array([0.95, 1])) == pytest.approx([2, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("parts", "kind", "sky"),
    [
        ({"": ["R", "G", "Queue_WorldDepth.A", "*Queue_WorldDepth.R"]}, "f2", 65504),
        ({"a": ["View.R", "View.Normal.Z"], "b": ["View.Denoising Depth.Z"], "c": ["*View.Depth.Z"]}, "f4", 1e10),
        ({"Image": ["R", "G"], "Depth": ["*V"]}, "f4", 1e10),
        ({"": ["R", "Normal.Z", "*Z"]}, "f4", np.inf),
        ({"": ["*R", "G", "B"]}, "f2", 65504),
    ],
)  # fmt: skip
def test_an_exr_gives_the_channel_that_is_the_depth_and_no_distance_for_the_sky(tmp_path, parts, kind, sky):
    """The depth's channel is marked with a star."""
    depth, other = np.where(METRES > 100, sky, METRES).astype(kind), np.ones((2, 2), kind)
    written = [
        OpenEXR.Part({}, {name.lstrip("*"): depth if "*" in name else other for name in names}, part)
        for part, names in parts.items()
    ]
    OpenEXR.File(written).write(str(tmp_path / "0.exr"))
    np.testing.assert_array_equal(metres_in(tmp_path / "0.exr"), np.where(METRES > 100, np.nan, METRES))
