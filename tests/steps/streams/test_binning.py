import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.input_events import EVENTS
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, InputLog
from gamerec_platform.steps.streams.binning import bin_input, unknown_keys


def events_of(*events):
    """An event is (frame, type, key), with a dict of any other fields."""
    rows = [{"frame": frame, "type": kind, "key": key} | dict(*others) for frame, kind, key, *others in events]
    return PackedTable.of(pa.Table.from_pylist(rows, EVENTS))


def binned(*events, frames=4, **options):
    columns, marked = bin_input(InputLog(events_of(*events), **options), Clock(np.arange(frames + 1) / 30, 30))
    return pa.table(columns).to_pydict(), marked.unpacked().to_pydict()


def test_25_key_downs_and_one_key_up_are_one_press():
    rows, events = binned(*[(k // 10, "key_down", "W") for k in range(25)], (3, "key_up", "W"))
    assert (rows["keys_down"], rows["keys_up"]) == ([["W"], [], [], []], [[], [], [], ["W"]])
    assert (rows["keys"], events["repeat"]) == ([["W"], ["W"], ["W"], []], [False] + [True] * 24 + [False])


def test_a_key_that_comes_in_repeating_is_held_without_a_press():
    rows, _ = binned((1, "key_down", "W", {"repeat": True}), (3, "key_up", "W"))
    assert (rows["keys"], rows["keys_down"]) == ([[], ["W"], ["W"], []], [[]] * 4)


def test_a_tap_is_pressed_and_released_and_not_held():
    rows, _ = binned(*[(1, edge, "E") for edge in ("key_down", "key_up") * 2], frames=2)
    assert (rows["keys"], rows["keys_down"], rows["keys_up"]) == ([[], []], [[], ["E"]], [[], ["E"]])


def test_losing_the_focus_releases_everything():
    held = (0, "key_down", "W"), (0, "key_down", "A"), (0, "button_down", "LEFT")
    back = (2, "focus_gained", None), (2, "key_up", "A"), (3, "key_down", "W")
    rows, _ = binned(*held, (1, "focus_lost", None), *back)
    assert (rows["keys"], rows["keys_up"]) == ([["A", "W"], [], [], ["W"]], [[], ["A", "W"], [], []])
    assert (rows["buttons_up"], rows["keys_down"][3]) == ([[], ["LEFT"], [], []], ["W"])
    assert rows["is_unfocused"] == [False, True, True, False]


def test_a_focus_that_never_returns_is_lost_to_the_end():
    assert binned((2, "focus_lost", None))[0]["is_unfocused"] == [False, False, True, True]


def test_events_outside_the_video_have_no_frame_and_still_set_what_is_held():
    moves = [(frame, "mouse_move", None, {"dx": 5, "dy": 1}) for frame in (-1, 0, 0, 2)]
    rows, events = binned((-3, "key_down", "W"), *moves, (9, "key_up", "W"), frames=2)
    assert (rows["keys"], rows["keys_down"], rows["keys_up"]) == ([["W"]] * 2, [[]] * 2, [[]] * 2)
    assert (rows["mouse_dx"], rows["mouse_dy"], rows["scroll"]) == ([10, 0], [2, 0], [0, 0])
    assert events["frame"] == [None, None, 0, 0, None, None]


def test_a_device_is_null_where_the_log_does_not_cover_it():
    rows, _ = binned((0, "key_down", "W"), frames=2, known={"motion": np.array([True, False])})
    assert (rows["mouse_dx"], rows["keys"]) == ([0, None], [["W"], ["W"]])


def test_names_outside_the_vocabulary_are_reported():
    (finding,) = unknown_keys(events_of((0, "key_down", "W"), (0, "key_down", "HYPER"), (0, "button_down", "1")))
    assert finding.message.endswith(": '1', 'HYPER'.")
