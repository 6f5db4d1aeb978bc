import numpy as np
import pytest

from tests.layouts.stages import audited, converted
from tests.layouts.writers import FPS, clip
from tests.media.files import encode


def test_a_tap_is_in_both_transition_lists_and_is_not_held(tmp_path):
    click = {"buttons_down": ["RBUTTON"], "buttons_up": ["RBUTTON"]}
    session = converted(clip(tmp_path, [{}, {"keys_down": ["E"], "keys_up": ["E"], "mouse": click}]))
    assert [session[name][1] for name in ("keys", "keys_down", "keys_up")] == [[], ["E"], ["E"]]
    assert [session[name][1] for name in ("buttons", "buttons_down", "buttons_up")] == [[], ["RIGHT"], ["RIGHT"]]


def test_a_key_that_is_let_go_and_pressed_again_within_a_frame_stays_held(tmp_path):
    rows = [{"keys": ["W"], "keys_down": ["W"]}, {"keys": ["W"], "keys_down": ["W"], "keys_up": ["W"]}]
    session = converted(clip(tmp_path, rows))
    assert (session["keys"], session["keys_down"], session["keys_up"]) == ([["W"]] * 2, [["W"]] * 2, [[], ["W"]])


def test_a_lost_row_is_null_and_shifts_no_other(tmp_path):
    rows = [{"frame": k, "t_s": k / 20, "mouse": {"dx": k}} for k in (0, 1, 3)]
    session = converted(clip(tmp_path, rows, frames=4))
    assert (session["mouse_dx"], session["keys"]) == ([0, 1, None, 3], [[], [], None, []])
    assert session.message("index_gap").startswith("clip.jsonl, line 3: the frame index skips ahead, from 1 to 3")


def test_of_rows_that_repeat_an_index_the_last_wins(tmp_path):
    rows = [{"frame": k, "t_s": k / 20, "mouse": {"dx": dx}} for k, dx in ((0, 1), (1, 2), (1, 3))]
    session = converted(clip(tmp_path, rows, frames=2))
    assert (session["mouse_dx"], session.faults) == ([1, 3], ["index_repeat"])


def test_an_index_that_counts_from_one_is_taken_from_zero(tmp_path):
    session = converted(clip(tmp_path, [{"frame": k, "mouse": {"dx": k}} for k in (1, 2, 3)]))
    assert (session["mouse_dx"], session.faults) == ([1, 2, 3], ["index_from_one"])


def test_a_pause_shows_in_the_timestamps(tmp_path):
    session = converted(clip(tmp_path, [{"t_s": t_s} for t_s in (0, 0.05, 4.1, 4.15)]))
    assert (session["follows_pause"], session.faults) == ([False, False, True, False], ["uneven_timestamps"])


@pytest.mark.parametrize(("rows", "declared"), [(6, 4), (4, 6), (1, 4)])
def test_rows_frames_and_metadata_must_agree(tmp_path, rows, declared):
    session = audited(clip(tmp_path, [{}] * rows, frames=4, meta={"frame_count": declared}))
    assert (session.status, "count_mismatch" in session.faults) == ("withheld", True)


@pytest.mark.parametrize(
    ("stored", "aspect", "codes"),
    [
        ({}, 1, []),
        ({"x264-params": "tff=1"}, 1, ["interlaced"]),
        ({"x264-params": "bff=1"}, 1, ["interlaced"]),
        ({"x264-params": "sar=4/3"}, 4 / 3, ["pixels_not_square"]),
        ({"x264-params": "sar=4/3", "turn": (90, False)}, 3 / 4, ["pixels_not_square"]),
        ({"x264-params": "sar=200/1"}, 1, []),
    ],
)
def test_the_form_of_the_picture_is_reported(tmp_path, stored, aspect, codes):
    encode(clip(tmp_path, [{}] * 4) / "clip.mp4", np.zeros((4, 64, 96, 3), np.uint8), FPS, **stored)
    read = converted(tmp_path)
    assert (read.facts["pixel_aspect"], [finding.code for finding in read.findings]) == (pytest.approx(aspect), codes)
