import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.model.columns import teleports
from gamerec_platform.model.schemas import FRAMES, MOTION_WINDOWS, conform
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.motion.picture import SeenMotion
from gamerec_platform.steps.motion.step import estimated_windows, motion_windows

FPS = 30
T = np.arange(10 * FPS) / FPS
MEASURES = ("speed", "angular_rate_dps", "forward_speed", "lateral_speed")


def frames(**pose):
    pose = dict.fromkeys(("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg", "roll_deg"), 0.0) | pose
    columns = {name: pa.array(value + 0 * T, from_pandas=True) for name, value in pose.items()}
    return conform(FRAMES, columns | {"frame": np.arange(len(T)), "t_s": T}, session_id="a")


def windows(table, fps=FPS):
    found = motion_windows(table, fps, MotionSettings())
    assert found.schema == MOTION_WINDOWS
    return found.to_pydict()


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        pytest.param({}, (0, 0, 0, 0), id="still"),
        pytest.param({"yaw_deg": (100 * T + 180) % 360 - 180}, (0, 100, 0, 0), id="pan across the wrap"),
        pytest.param({"roll_deg": 5 * T}, (0, 5, 0, 0), id="roll"),
        pytest.param({"pos_y": 2 * T, "yaw_deg": 90}, (2, 0, 2, 0), id="forward"),
        pytest.param({"pos_x": -2 * T}, (2, 0, -2, 0), id="backward"),
        pytest.param({"pos_x": 2 * T, "yaw_deg": 90}, (2, 0, 0, 2), id="lateral"),
        pytest.param({"pos_z": T, "pitch_deg": 30}, (1, 0, 0.5, 0.866), id="rising while looking up"),
        pytest.param(
            {"pos_x": 6 * np.sin(T / 2), "pos_y": -6 * np.cos(T / 2), "yaw_deg": np.degrees(T / 2)},
            (3, 28.65, 3, 0),
            id="turn",
        ),
    ],
)
def test_scripted_trajectories(pose, expected):
    found = windows(frames(**pose))
    assert (found["start_frame"], found["end_frame"]) == ([0, 90, 180], [90, 180, 270])
    for measure, value in zip(MEASURES, expected, strict=True):
        assert found[measure] == pytest.approx([value] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("table", "starts"),
    [
        pytest.param(frames(pos_x=T + 50 * (T > 4)), [0, 180], id="teleport"),
        pytest.param(frames(pos_x=T + 50 * (T >= 3)), [0, 90, 180], id="teleport between windows"),
        pytest.param(frames(pos_x=np.where(T == 3, np.nan, T)), [0, 180], id="no position in a frame"),
        pytest.param(frames(yaw_deg=np.where(T == 0, np.nan, T)), [90, 180], id="no angle in a frame"),
        pytest.param(frames().filter(T != 7), [0, 90], id="a row is missing"),
        pytest.param(frames(roll_deg=np.nan), [0, 90, 180], id="roll is never logged"),
        pytest.param(frames(yaw_deg=np.nan), [], id="no pose"),
        *(pytest.param(frames()[:count], [], id=f"{count} frames") for count in (0, 1, 89)),
    ],
)
def test_only_whole_windows_count(table, starts):
    assert windows(table)["start_frame"] == starts


def test_a_spin_on_a_straight_path_is_travel():
    assert windows(frames(pos_x=2 * T, yaw_deg=120 * T))["net_speed"] == pytest.approx([2] * 3)


def test_an_estimate_lets_motion_to_and_fro_cancel_too():
    along = np.where(T < 3, 1, np.sign(np.sin(2 * np.pi * T + 0.1)))[:, None]
    seen = SeenMotion(along * (0, 1, 0), along * (0.01, 0, 0), np.full((len(T), 2), np.nan))
    found = estimated_windows(frames(yaw_deg=np.nan), lambda: seen, FPS, MotionSettings()).to_pydict()
    assert found["angular_rate_dps"] == pytest.approx([30] * 3)
    assert found["net_turn_dps"] == pytest.approx([30, 0, 0], abs=1)
    assert found["seems_moving"] == [True, False, False]


def test_angles_alone_give_no_speed():
    found = windows(frames(pos_x=np.nan, pos_y=np.nan, pos_z=np.nan, yaw_deg=20 * T), fps=29.97)
    assert found["speed"] == [None] * 3
    assert found["angular_rate_dps"] == pytest.approx([19.98] * 3)


def test_standing_still_does_not_make_a_walk_a_teleport():
    along = np.cumsum([0] * 2000 + [0.1] * 50 + [9] + [0.1] * 50)
    assert np.flatnonzero(teleports(along[:, None] * [1, 0, 0])).tolist() == [2049]
    assert not teleports(np.zeros((5, 3))).any()


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), turn=st.floats(-np.pi, np.pi), shift=st.floats(-1e4, 1e4))
def test_the_worlds_origin_and_north_do_not_matter(seed, turn, shift):
    x, y, yaw, pitch = np.random.default_rng(seed).normal(size=(4, len(T))).cumsum(axis=1)
    moved = (x + 1j * y) * np.exp(1j * turn) + shift
    before = windows(frames(pos_x=x, pos_y=y, yaw_deg=yaw, pitch_deg=pitch))
    after = windows(frames(pos_x=moved.real, pos_y=moved.imag, yaw_deg=yaw + np.degrees(turn), pitch_deg=pitch))
    for measure in (*MEASURES, "net_turn_dps", "net_speed"):
        assert after[measure] == pytest.approx(before[measure])
