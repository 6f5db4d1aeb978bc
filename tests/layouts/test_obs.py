from fractions import Fraction

import pytest

from tests.layouts.stages import audited, converted
from tests.layouts.writers import obs, obs_event, put, video


def frame_rows(*moves):
    mouse = {"dy": 0, "scroll_dy": 0, "button": ["LeftButton"]}
    return [{"frame": k, "key": ["Space"], "mouse": mouse | {"dx": dx}} for k, dx in enumerate(moves)]


def test_the_declared_latency_moves_every_event(tmp_path):
    events = [
        obs_event(ms, "mouse_move", dx=dx, dy=0) for ms, dx in ((-31, 1), (-30, 2), (19.9, 4), (20, 8), (170, 16))
    ]
    session = converted(obs(tmp_path, metadata={"input_latency_bias_ms": 30}, events=events))
    assert (session["mouse_dx"], session.findings) == ([6, 8, 0, 0], [])
    assert session.tables["input_events"]["frame"].to_pylist() == [None, 0, 0, 1, None]


def test_a_latency_of_zero_was_not_measured(tmp_path):
    session = converted(obs(tmp_path, events=[obs_event(0, "scroll", scroll_dy=-2)], name="recording.mkv"))
    assert "not measured" in session.message("latency_undeclared")
    assert session["scroll"] == [-2, 0, 0, 0]


def test_the_videos_rate_counts_and_not_the_rounded_one(tmp_path):
    just_before_frame_60 = obs_event(2001, "key_down", key="LeftControl")
    session = converted(obs(tmp_path, 61, fps=Fraction(30_000, 1001), events=[just_before_frame_60]))
    assert session["keys_down"][59:] == [["LCTRL"], []]


def test_buttons_get_our_names(tmp_path):
    events = [obs_event(0, "mouse_button_down", button=name) for name in ("LeftButton", "Button4", "Button5")]
    assert converted(obs(tmp_path, 1, events=events))["buttons"] == [["LEFT", "X1", "X2"]]


def test_a_macs_modifiers_go_down_and_up_by_turns(tmp_path):
    changes = ((0, "LeftShift"), (50, "LeftCommand"), (100, "LeftShift"), (150, "LeftShift"))
    session = converted(obs(tmp_path, events=[obs_event(ms, "flags_changed", key=key) for ms, key in changes]))
    assert session["keys"] == [["LSHIFT"], ["LSHIFT", "LWIN"], ["LWIN"], ["LSHIFT", "LWIN"]]


def test_a_modifier_that_says_how_it_changed_is_believed(tmp_path):
    events = [obs_event(ms, "flags_changed", key="Shift", pressed=ms == 50) for ms in (0, 50, 100)]
    assert converted(obs(tmp_path, events=events))["keys"] == [[], ["SHIFT"], [], []]


@pytest.mark.parametrize(
    ("logs", "moves"),
    [
        (("events", "actions_resampled", "actions"), [0, 0, 7, 0]),
        (("actions_resampled", "actions"), [1, 2, 3, 4]),
        (("actions",), [None, None, 10, 20]),
    ],
)
def test_events_come_first_then_the_resampled_rows_then_the_plain_ones(tmp_path, logs, moves):
    every = {
        "events": [obs_event(0, "mouse_move", dx=7, dy=0)],
        "actions_resampled": frame_rows(1, 2, 3, 4),
        "actions": frame_rows(10, 20, 30, 40),
    }
    session = converted(obs(tmp_path, metadata={"input_latency_bias_ms": 100}, **{log: every[log] for log in logs}))
    assert (session["mouse_dx"], session.faults) == (moves, ["no_raw_events"] * ("events" not in logs))


def test_a_macs_rows_lack_the_modifiers(tmp_path):
    session = converted(obs(tmp_path, 1, {"platform": "macOS"}, events=[], actions_resampled=frame_rows(0)))
    assert "lacks Shift" in session.message("no_raw_events")
    assert (session["keys"], session["buttons"]) == ([["SPACE"]], [["LEFT"]])


def test_a_video_that_steps_16_16_50_ms_is_a_finding(tmp_path):
    obs(tmp_path, 7, fps=60, events=[obs_event(81, "mouse_move", dx=1, dy=0)], name="recording.mkv")
    put(tmp_path / "recording.mkv", video(7, 60, "matroska", (0, 16, 32, 82, 98, 114, 164)))
    session = audited(tmp_path)
    assert "50 ms" in session.message("uneven_timestamps")
    assert session["mouse_dx"] == [0, 0, 1, 0, 0, 0, 0]
