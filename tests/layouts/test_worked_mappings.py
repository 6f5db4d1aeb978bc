"""The mappings in docs/mappings, each on files that are written from its dataset's description."""

import shutil
import tarfile
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

from gamerec_platform.model.schemas import POSE_COLUMNS
from tests.commands import gamerec, query
from tests.layouts.invented import OPENCV, save, table
from tests.layouts.stages import audited, converted
from tests.recorder.media import write_json

pytestmark = pytest.mark.slow
DOWNWARD = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # our world as right, down and forward


def mapping(name):
    return (Path(__file__).parents[2] / f"docs/mappings/{name}.toml").read_text("utf-8")


def assert_same_pose(read, twin, frames=slice(None), names=POSE_COLUMNS, within=1e-3):
    for name in names:
        apart = np.array(read[name], float)[frames] - np.array(twin.read[name])[frames]
        np.testing.assert_allclose((apart + 180) % 360, 180, atol=within, err_msg=name)


def assert_is_certified_to_scale(read):
    assert read.status == "certified", read.findings
    assert read.tables["geometry"]["depth_scale"][0].as_py() == pytest.approx(1, abs=0.1)


def whole(values):
    return np.where(values < 65535, np.rint(values), 0).astype(np.uint16)


def test_omniworld(twin, tmp_path):
    splits, turns = [list(range(0, 110)), list(range(114, 240))], (DOWNWARD @ twin.turns @ OPENCV).mT
    quaternions = np.roll(Rotation.from_matrix(turns).as_quat(), 1, axis=1)
    translations = -(turns @ (twin.positions @ DOWNWARD.T)[..., None])[..., 0]
    for number, (picture, metres) in enumerate(zip(twin.pictures, twin.metres, strict=True)):
        save(tmp_path / f"color/{number:06}.png", picture)
        share = 4 * metres / (1 + 3.996 * metres)
        save(tmp_path / f"depth/{number:06}.png", np.rint(np.fmin(65535 * share, 65510)).astype(np.uint16))
    write_json(tmp_path / "split_info.json", {"split": splits})
    (tmp_path / "fps.txt").write_text("FPS: 30.0\nProcessing time: 8.00 seconds\n")
    for number, frames in enumerate(splits):
        lens = {"focals": [twin.lens["fx"]] * len(frames), "cx": 160, "cy": 90}
        poses = {"quats": quaternions[frames].tolist(), "trans": translations[frames].tolist()}
        write_json(tmp_path / f"camera/split_{number}.json", lens | poses)
    read = audited(tmp_path, mapping("omniworld"))
    assert_is_certified_to_scale(read)
    assert read["yaw_deg"][110:114] == [None] * 4 and read.facts["intrinsics"]["fx"] == pytest.approx(160)
    assert_same_pose(read, twin, splits[0] + splits[1])
    assert read["t_s"][30] == pytest.approx(1)
    assert np.isnan(read.recording.depth_values.metres(np.array([98, 99, 65500, 65501]))).tolist() == [1, 0, 0, 1]


def test_gamefactory(twin, tmp_path):
    (tmp_path / "video").mkdir()
    actions = {
        str(frame): {
            "ws": 1 if "W" in keys else 2 * ("S" in keys),
            "ad": 1 if "A" in keys else 2 * ("D" in keys),
            "scs": {10: 1, 20: 2, 30: 3}.get(frame, 0),
            "pos": [x, z, -y],
            "yaw": -90 - yaw,
            "pitch": -pitch,
        }
        for frame, (keys, (x, y, z, yaw, pitch)) in enumerate(
            zip([["S"], *twin.read["keys"][:-1]], twin.columns(*POSE_COLUMNS[:5]).tolist(), strict=True)
        )
    }
    for name in ("seed_1", "seed_2"):
        shutil.copy(twin.video, tmp_path / f"video/{name}.mp4")
        write_json(tmp_path / f"metadata/{name}.json", {"biome": "plains", "actions": dict(reversed(actions.items()))})
    read = converted(tmp_path, mapping("gamefactory"), session_id="seed_2")
    assert (read.recording.title, read.faults, read["mouse_dx"][0]) == ("Minecraft", [], None)
    assert_same_pose(read, twin, names=POSE_COLUMNS[:5])
    for key in "WASD":
        assert [key in keys for keys in read["keys"][:-1]] == [key in keys for keys in twin.read["keys"][:-1]]
    assert read["keys"][-1] is None and "S" not in read["keys_up"][0]
    assert [{*read["keys"][frame]} - {*"WASD"} for frame in (9, 10, 19, 29)] == [
        {"SPACE"},
        set(),
        {"LSHIFT"},
        {"LCTRL"},
    ]


def write_nitrogen(twin, tmp_path, late=0):
    source = {"video_id": "abc", "resolution": [720, 1280]}
    write_json(tmp_path / "metadata.json", {"original_video": source, "bbox_controller_overlay": [0, 360, 320, 360]})
    shutil.copy(twin.video, tmp_path / "chunk.mp4")
    names = "south east west north dpad_up dpad_down dpad_left dpad_right left_shoulder right_shoulder left_thumb"
    names += " right_thumb start back guide left_trigger right_trigger"
    look, walks = twin.columns("mouse_dx", "mouse_dy"), np.array(["W" in keys for keys in twin.read["keys"]])
    look = np.roll(look / np.abs(look).max(), late, axis=0)
    columns = dict.fromkeys(names.split(), 0 * walks) | {"south": 1 * (np.arange(len(look)) % 50 == 3)}
    columns |= {"j_left": [[0.0, -float(each)] for each in walks], "j_right": look.tolist()}
    pq.write_table(pa.table(columns), tmp_path / "actions_raw.parquet")
    return look, walks


@pytest.mark.parametrize(("late", "status"), [(0, "certified"), (7, "withheld")])
def test_nitrogen(twin, tmp_path, late, status):
    look, walks = write_nitrogen(twin, tmp_path, late)
    audit, read = audited(tmp_path, mapping("nitrogen")), converted(tmp_path, mapping("nitrogen"))
    assert (audit.status, audit.tables["audits"]["input_lag_frames"][0].as_py()) == (status, late)
    assert (read["left_stick_y"], read["right_stick_y"]) == (pytest.approx(1 * walks), pytest.approx(-look[:, 1]))
    assert (read["pad_buttons"][2:5], read["keys"][0]) == ([[], ["SOUTH"], []], None)


def test_nitrogens_gamepad_is_black_in_an_export(twin, tmp_path):
    (chunk := tmp_path / "chunk").mkdir()
    write_nitrogen(twin, chunk)
    (config := tmp_path / "gamerec.toml").write_text(mapping("nitrogen"))
    home, out = tmp_path / "home", tmp_path / "clips"
    gamerec("run", chunk, "--config", config, "--home", home, "--no-embed", status=0)
    assert query(home, "select supplier_session_id from sessions") == [("abc",)]
    gamerec(
        "export",
        "--home",
        home,
        "--out",
        out,
        "--format",
        "webdataset",
        "--clip-seconds",
        1,
        "--size",
        "320x180",
        status=0,
    )
    with tarfile.open(next(out.rglob("*.tar"))) as tar:
        clip = tar.extractfile(next(name for name in tar.getnames() if name.endswith(".mp4")))
        with av.open(clip) as video:
            picture = next(video.decode(video=0)).to_ndarray(format="rgb24")
    assert picture[90:, :80].max() < 20 < picture[:80, :80].mean()


def test_tum(twin, tmp_path):
    """Its depth and its poses have times of their own."""
    times_s = 1305031102.175304 + np.arange(len(twin.pictures)) / 30
    for time, picture, metres in zip(times_s, twin.pictures, twin.metres, strict=True):
        save(tmp_path / f"rgb/{time:.6f}.png", picture)
        save(tmp_path / f"depth/{time + 0.011:.6f}.png", whole(5000 * metres))
    thrice = np.arange(3 * len(times_s) - 2) / 3
    turns = Rotation.from_matrix(twin.turns @ OPENCV)
    steps, before = (turns[:-1].inv() * turns[1:]).as_rotvec(), thrice.astype(int)
    turns = turns[before] * Rotation.from_rotvec(steps[before.clip(max=len(steps) - 1)] * (thrice % 1)[:, None])
    places = [np.interp(thrice, np.arange(len(times_s)), values) for values in (times_s, *twin.positions.T)]
    rows = np.column_stack([*places, turns.as_quat()]).round(6)
    table(tmp_path / "groundtruth.txt", ["# timestamp tx ty tz qx qy qz qw"], rows.tolist(), " ")
    read = audited(tmp_path, mapping("tum"))
    assert_is_certified_to_scale(read)
    assert_same_pose(read, twin, within=0.01)


def test_seven_scenes(twin, tmp_path):
    folder = tmp_path / "chess/seq-01"
    for number, (picture, metres) in enumerate(zip(twin.pictures, twin.metres, strict=True)):
        save(folder / f"frame-{number:06}.color.png", picture)
        save(folder / f"frame-{number:06}.depth.png", whole(1000 * metres))
        pose = DOWNWARD @ np.column_stack([twin.turns[number] @ OPENCV, twin.positions[number]])
        table(folder / f"frame-{number:06}.pose.txt", None, [*pose.tolist(), [0, 0, 0, 1]], "\t")
    read = audited(tmp_path, mapping("seven-scenes"))
    assert (read.recording.session_id, read.recording.title) == ("chess.seq-01", "chess")
    assert_is_certified_to_scale(read)
    assert_same_pose(read, twin)
