import csv
import io
import json
import re

import pytest

from tests.layouts.stages import converted
from tests.layouts.writers import edit, owl, put

EVENTS = [
    (10, "MOUSE_MOVE", [3, -2]),
    (20, "KEYBOARD", [87, True]),
    (60, "MOUSE_BUTTON", [1, True]),
    (70, "SCROLL", [-120]),
    (100, "GAMEPAD_AXIS", [2, -1, "XInput:0"]),
    (110, "KEYBOARD", [160, False]),
    (160, "GAMEPAD_BUTTON", [1, False, "XInput:0"]),
]
PAD = {"digital": [1, 10], "analog": {"1": 1.0, "10": 0.8}, "axis": {"1": 0.0, "2": 0.5}}
HELD = {"keyboard": [160, 65], "mouse": [2, 4], "gamepads": {"XInput:0": PAD, "WGI:1": {"digital": [], "axis": {}}}}
END = (300, "END", {"inputs": {"keyboard": [87, 65, 68], "mouse": [1, 2], "gamepads": {"XInput:0": PAD}}})


def columns(order, separator=","):
    """`order` has a column's number, or the text of a further one."""

    def save(text):
        rows = (line.split(",", 2) for line in text.splitlines())
        return "".join(separator.join(row[at] if isinstance(at, int) else at for at in order) + "\n" for row in rows)

    return save


def written(rows, **dialect):
    csv.writer(saved := io.StringIO(), **dialect).writerows(rows)
    return saved.getvalue()


def escaped(text):
    return written([cell.strip('"') for cell in line.split(",", 2)] for line in text.splitlines())


SAVED = {
    "as written": str,
    "a BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title, small letters and an empty row": lambda text: f"Inputs\n\n{text.lower()},,\n",
    "no last line end": str.rstrip,
    "a first column": columns(['"a, [b]"', 0, 1, 2]),
    "a last column": columns([0, 1, 2, "[7]"]),
    "moved columns": columns([2, "note", 1, 0]),
    "tabs": columns([1, 2, 0], "\t"),
    "decimal commas": lambda text: re.sub(r"(?m)^(\d+)\.", r"\1,", columns([0, 1, 2], ";")(text)),
    "escaped quotes": escaped,
    "split by a spreadsheet": lambda text: written(csv.reader(io.StringIO(text)), delimiter=";"),
    "split, and then moved": lambda text: written(
        [row[2], "note", *row[:2], *row[3:]] for row in csv.reader(io.StringIO(text))
    ),
    "in one column of a spreadsheet": lambda text: written(([line] for line in text.splitlines()), delimiter=";"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_events_count_from_the_videos_start_and_from_what_is_held(tmp_path, saved):
    log = owl(tmp_path, [*EVENTS, END], held=HELD) / "inputs.csv"
    put(log, saved(log.read_text()))
    read = converted(tmp_path)
    assert (read.recording.title, read.faults) == ("Keep", [])
    assert read["keys"] == [["A", "LSHIFT", "W"]] * 2 + [["A", "W"]] * 2
    assert (read["keys_down"][0], read["buttons_down"][:2]) == (["W"], [[], ["LEFT"]])
    assert (read["buttons"][0], read["mouse_dx"], read["mouse_dy"][0]) == (["MIDDLE", "RIGHT"], [3, 0, 0, 0], -2)
    assert (read["scroll"], read["right_trigger"]) == ([0, -1, 0, 0], [0.8] * 4)
    assert read["left_stick_y"] == pytest.approx([0.5, 0.5, -1, -1], abs=1e-4)
    assert (read["pad_buttons"], read["pad_buttons_down"]) == ([["SOUTH"]] * 3 + [[]], [[]] * 4)


def test_without_a_gamepad_its_columns_are_null(tmp_path):
    read = converted(
        owl(tmp_path, [(300, "END", {"inputs": {"keyboard": [1, 2, 3]}})], held={"keyboard": [87, 65, 68]})
    )
    assert (read["keys"][0], read["left_stick_x"][0], read.faults) == (["A", "D", "W"], None, [])


def test_an_older_start_lists_one_gamepad_or_nothing(tmp_path):
    read = converted(owl(tmp_path, [], held={"gamepad_digital": [2], "gamepad_analog": {"9": 0.5}}))
    assert (read["pad_buttons"][0], read["left_trigger"][0], read.faults) == (["EAST"], 0.5, [])
    edit(owl(tmp_path, EVENTS[:2], held={}) / "inputs.csv", json.dumps({"inputs": {}}).replace(" ", ""), "[]")
    assert converted(tmp_path)["keys"][0] == ["W"]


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


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('[160,false]"\n', '[160,false]"\nand so on\n', "line 10: is not a time, a type and arguments"),
        ('"keyboard":[]', '"keyboard":7', "line 2: START does not list what is held"),
        ('{"inputs":{"keyboard":[],"mouse":[],"gamepads":{}}}', "lost", "line 2: START does not list what is held"),
        ("event_type", "kind", "line 1: has no value for 'event_type'"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(tmp_path, old, new, cause):
    edit(owl(tmp_path, EVENTS) / "inputs.csv", old, new)
    assert cause in converted(tmp_path).message("unreadable")


def test_a_key_that_is_neither_down_nor_up_is_null(tmp_path):
    read = converted(owl(tmp_path, [*EVENTS[:3], (110, "KEYBOARD", [87])]))
    assert (read["keys"][1:3], read.faults) == ([["W"], None], ["field_missing"])


@pytest.mark.parametrize("lost", [3, 20, 40, 50])
def test_a_last_line_that_is_cut_is_left_out(tmp_path, lost):
    log = owl(tmp_path, EVENTS, held=HELD) / "inputs.csv"
    put(log, log.read_text()[:-lost])
    read = converted(tmp_path)
    assert (read["pad_buttons"][3], read.faults) == (["SOUTH"], ["log_cut"])
