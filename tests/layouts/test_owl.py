import pytest

from tests.layouts.stages import converted
from tests.layouts.writers import owl, put

EVENTS = [
    (10, "MOUSE_MOVE", [3, -2]),
    (20, "KEYBOARD", [87, True]),
    (60, "MOUSE_BUTTON", [1, True]),
    (70, "SCROLL", [-1]),
    (110, "KEYBOARD", [160, False]),
]


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: f"Inputs\n\n{text.lower()},,\n"],
    ids=["as written", "a BOM and CRLF", "a title, small letters and an empty row"],
)
def test_events_count_from_the_videos_start(tmp_path, saved):
    log = owl(tmp_path, EVENTS, held=[160]) / "inputs.csv"
    put(log, saved(log.read_text()))
    read = converted(tmp_path)
    assert (read.recording.title, read.faults) == ("Keep", [])
    assert read["keys"] == [["LSHIFT", "W"], ["LSHIFT", "W"], ["W"], ["W"]]
    assert (read["keys_down"][0], read["buttons_down"][1], read["left_stick_x"][0]) == (["W"], ["LEFT"], None)
    assert (read["mouse_dx"], read["mouse_dy"][0], read["scroll"][1]) == ([3, 0, 0, 0], -2, -1)


def test_an_older_log_counts_from_the_recordings_start_and_says_so(tmp_path):
    read = converted(owl(tmp_path, [(-340, "MOUSE_MOVE", [3, 0])], marks=["START"]))
    assert read["mouse_dx"] == [0, 3, 0, 0] and "VIDEO_START" in read.message("latency_undeclared")


def test_the_machine_is_not_stored_and_a_rejection_is_reported(tmp_path):
    put(owl(tmp_path, EVENTS) / ".invalid", "too little activity")
    read = converted(tmp_path)
    assert "machine-4711" not in read.recording.model_dump_json() and read.faults == ["recorder_rejected"]


def test_the_busiest_gamepad_is_read_and_a_triggers_value_outranks_its_press(tmp_path):
    events = [
        (1, "GAMEPAD_BUTTON", [10, True, "XInput:0"]),
        (1, "GAMEPAD_BUTTON_VALUE", [10, 0.5, "XInput:0"]),
        (2, "GAMEPAD_BUTTON", [16, True, "XInput:0"]),
        (3, "GAMEPAD_BUTTON", [1, True, "XInput:1"]),
    ]
    read = converted(owl(tmp_path, events))
    assert (read["right_trigger"][1], read["pad_buttons"][1]) == (0.5, ["DPAD_UP"])
    assert read.faults == ["several_gamepads"]


def test_a_line_that_is_no_event_is_named(tmp_path):
    log = owl(tmp_path, EVENTS) / "inputs.csv"
    put(log, log.read_text() + "and so on\n")
    assert "inputs.csv, line 9" in converted(tmp_path).message("unreadable")
