import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.outputs.export.cutting import LONGEST_STEP, cut_clips, has_data, merge_rows, usable_rows


def frames(count=12, **columns):
    return conform(FRAMES, pa.table({"frame": np.arange(count), "t_s": np.arange(count) / 30} | columns))


def marked(*places):
    return np.isin(np.arange(12), places)


def unusable(table, streams=()):
    return np.flatnonzero(~(usable_rows(table) & has_data(len(table), streams))).tolist()


def cut(times_s, fps, rows):
    return cut_clips(np.array(times_s), np.arange(len(times_s)) < len(times_s) - 1, fps, rows).tolist()


def test_the_last_row_and_the_row_before_a_pause_are_unusable():
    assert unusable(frames(follows_pause=marked(0, 3))) == [2, 11]


def test_rows_that_a_repair_or_a_short_depth_stream_leaves_empty_are_unusable():
    assert unusable(frames(), [(np.full(12, -2), 12), (np.full(12, 3), 12)]) == [0, 1, 9, 10, 11]
    assert unusable(frames(), [(np.full(12, -1), 9)]) == [0, 10, 11]


def test_no_clip_spans_a_change_of_shift():
    assert unusable(frames(), [(np.repeat([0, -2], 6), 12)]) == [5, 11]


def test_a_session_of_one_frame_has_no_clip():
    assert cut_clips(np.zeros(1), usable_rows(frames(1)), 30, 1).shape == (0, 2)


def test_fifty_to_twenty_alternates_two_and_three_frames():
    assert cut(np.arange(21) / 50, 20, 4) == [[0, 2, 5, 7, 10], [10, 12, 15, 17, 20]]


def test_an_hour_at_29_97_is_taken_frame_for_frame_at_30():
    shown = np.array(cut(np.arange(108_001) * 1001 / 30_000, 30, 120))[:, :-1]
    assert np.array_equal(shown.ravel(), np.arange(108_000))


@pytest.mark.parametrize(("source", "fps"), [(30_000 / 1001, 20), (60_000 / 1001, 30), (144, 25)])
def test_pictures_do_not_drift_from_their_ticks(source, fps):
    shown = np.array(cut(np.arange(100_000) / source, fps, 100))[:, :-1].ravel()
    assert abs(shown / source - np.arange(len(shown)) / fps).max() <= 0.5 / source + 1e-5


def test_a_clip_spans_one_dropped_frame_but_not_two():
    assert cut(np.array([0, 1, 3, 4, 7, 8, 9, 10]) / 30, 30, 3) == [[0, 1, 2, 3], [4, 5, 6, 7]]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0, 0.15), st.integers(0, 15)), min_size=1, max_size=120),
    st.integers(5, 60),
    st.integers(1, 6),
)
def test_at_any_variable_rate_clips_hold_only_usable_rows_and_none_twice(steps, fps, rows):
    times_s = np.cumsum([step for step, _ in steps])
    usable = np.array([luck > 0 for _, luck in steps[:-1]] + [False])
    clips = cut_clips(times_s, usable, fps, rows)
    assert (np.diff(clips) > 0).all()
    assert (np.diff(times_s[clips]) <= LONGEST_STEP / fps).all()
    assert (clips[1:, 0] >= clips[:-1, -1]).all()
    assert all(usable[clip[0] : clip[-1]].all() for clip in clips)


def test_a_key_held_only_between_two_pictures_becomes_a_tap():
    table = frames(4, keys=[["A"], [], ["B"], []], keys_down=[["A"], [], ["B"], []], keys_up=[[], ["A"], [], ["B"]])
    (row,) = merge_rows(table, np.array([0]), np.array([3])).to_pylist()
    assert (row["keys"], row["keys_down"], row["keys_up"]) == (["B"], ["A", "B"], ["A"])
    assert row["duration_s"] == pytest.approx(0.1)


def test_an_interval_with_an_unknown_part_is_unknown():
    table = frames(5, mouse_dx=[1, None, 2, 3, 0], keys_down=[["A"], None, [], [], []])
    rows = merge_rows(table, np.array([0, 2]), np.array([2, 4])).to_pydict()
    assert (rows["mouse_dx"], rows["keys_down"], rows["buttons"]) == ([None, 5], [None, []], [None, None])
