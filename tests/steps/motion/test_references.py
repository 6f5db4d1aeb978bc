import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.schemas import REFERENCE_WINDOWS
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.release.references import reference_windows


def write_tum(path, times, turn_dps=0):
    """The camera looks along the world's x and moves that way at 0.5 m/s, rolling about its view."""
    facing = Rotation.from_euler("YZ", np.column_stack([90 + 0 * times, turn_dps * times]), degrees=True)
    rows = np.column_stack([1.3e9 + times, 0.5 * times, 0 * times, 0 * times, facing.as_quat()])
    np.savetxt(path, rows, "%.6f", header="timestamp tx ty tz qx qy qz qw")


def write_real_estate(path, times, turn_dps=0):
    to_camera = Rotation.from_euler("y", turn_dps * times[:, None], degrees=True).as_matrix()
    matrices = np.concatenate([to_camera, np.ones((len(times), 3, 1))], axis=2).reshape(-1, 12)
    rows = np.column_stack([1e6 * times, np.full((len(times), 6), 0.5), matrices])
    np.savetxt(path, rows, "%.9f", header="https://example.org/watch?v=1", comments="")


def measured(path):
    table = reference_windows({"outside": path}, MotionSettings())
    assert table.schema == REFERENCE_WINDOWS
    return table.to_pydict()


def test_tum_at_its_own_uneven_rate(tmp_path):
    times = np.delete(np.arange(1000) / 100, np.arange(50, 1000, 40))
    write_tum(tmp_path / "walk", np.sort(np.append(times, times[7])), turn_dps=20)
    found = measured(tmp_path / "walk")
    assert found["start_frame"] == [0, 300, 600]
    assert found["is_metric"] == [True] * 3
    for measure, value in {"angular_rate_dps": 20, "speed": 0.5, "forward_speed": 0.5, "lateral_speed": 0}.items():
        assert found[measure] == pytest.approx([value] * 3, abs=0.01)


def test_a_gap_in_time_voids_its_window(tmp_path):
    times = np.arange(270) / 30
    write_tum(tmp_path / "lost.txt", times + (times > 4))
    assert measured(tmp_path / "lost.txt")["start_frame"] == [0, 180]


def test_a_folder_of_real_estate_clips_has_rotation_only(tmp_path):
    (tmp_path / "test").mkdir()
    for name, poses in (("test/long.txt", 100), ("short.txt", 16), ("one.txt", 1)):
        write_real_estate(tmp_path / name, np.arange(poses) / 30, turn_dps=4)
    (tmp_path / "README.md").write_text("Not a trajectory")
    found = measured(tmp_path)
    assert (found["trajectory"], found["is_metric"], found["speed"]) == (["test/long.txt"], [False], [None])
    assert found["angular_rate_dps"] == pytest.approx([4], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"", "holds no poses"),
        (b"\xff\xfe", "not UTF-8"),
        (b"# poses\n1 2 3", "line 2: 3 values, where a pose has 8 for TUM .* or 19 for RealEstate10K"),
        (b"0 0 0 0 0 0 0 1\n1 0 0", "line 2: 3 values"),
        (b"0 0 0 x 0 0 0 1", "line 1: .*'x'"),
        (b"0 0 0 nan 0 0 0 1", "line 1: a value is not finite"),
        (b"0 0 0 0 0 0 0 0", "line 1: the quaternion"),
        (b"1 0 0 0 0 0 0 1\n\n0 0 0 0 0 0 0 1", "line 3: the time is earlier"),
        (b"https://example.org\n" + b"1 " * 19, "line 2: the matrix"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, complaint):
    (tmp_path / "bad.txt").write_bytes(text)
    with pytest.raises(ContentError, match=f"bad.txt.*{complaint}"):
        measured(tmp_path)


@pytest.mark.parametrize(("name", "complaint"), [("absent", "not a local file or folder"), (".", "holds no .txt")])
def test_a_reference_without_files_is_a_wrong_setting(tmp_path, name, complaint):
    with pytest.raises(UsageError, match=f"'outside'.*{complaint}"):
        measured(tmp_path / name)
