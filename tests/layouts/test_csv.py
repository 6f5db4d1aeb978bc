import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.layouts.reading.delimited import parse_delimited
from gamerec_platform.layouts.reading.fields import Field
from gamerec_platform.layouts.reading.lines import Lines
from gamerec_platform.model.errors import ContentError
from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import CSV_INPUT, MATRIX, csv_table, edit, matrix_cells, put
from tests.recorder.media import write_json

POSE = ("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg", "roll_deg")
UP_BY_30 = (0, np.cos(np.pi / 6), 0.5)
# One camera at (32, 64, 96), which faces +y and looks up by 30°, in each world.
CAMERAS = {
    "RFU": matrix_cells((1, 0, 0), (0, -0.5, UP_BY_30[1]), (0, -UP_BY_30[1], -0.5), (32, 64, 96)),
    "RUB": matrix_cells((1, 0, 0), (0, UP_BY_30[1], 0.5), (0, -0.5, UP_BY_30[1]), (32, 96, -64)),
}


def first_pose(session):
    return pytest.approx([session[name][0] for name in POSE])


@pytest.mark.parametrize("axes", CAMERAS)
@pytest.mark.parametrize("told_by", ["manifest", "settings", "camera"])
def test_both_worlds_give_one_pose(tmp_path, axes, told_by):
    other = "RFU" if axes == "RUB" else "RUB"
    csv_table(tmp_path, [CAMERAS[axes]], session={"axis_convention": axes.lower()} if told_by == "manifest" else {})
    toml = {"manifest": f'titles.Keep.axes = "{other}"', "settings": f'titles.Keep.axes = "{axes}"', "camera": ""}
    session = converted(tmp_path, toml[told_by])
    assert first_pose(session) == [32, 64, 96, 90, 30, 0]
    assert (session.facts["source_axes"], session.facts["pose_is_metric"]) == (axes, False)
    assert [finding.code for finding in session.findings] == ["axes_inferred"] * (told_by == "camera")


def test_the_settings_give_the_units_by_any_alias_of_the_title(tmp_path):
    toml = '[titles."The Keep"]\naliases = "KEEP"\nunits_per_metre = 32'
    session = converted(csv_table(tmp_path, [CAMERAS["RFU"]]), toml)
    assert (first_pose(session), session.facts["pose_is_metric"]) == ([1, 2, 3, 90, 30, 0], True)


def test_a_camera_that_looks_straight_down_or_rolls_keeps_its_heading(tmp_path):
    down = matrix_cells((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0))
    right_side_dips = matrix_cells((0, -1, -1), (0, -1, 1), (-1, 0, 0), (0, 0, 0))
    session = converted(csv_table(tmp_path, [down, right_side_dips], session={"axis_convention": "RFU"}))
    np.testing.assert_allclose([session[name] for name in POSE[3:]], [[90, 0], [-90, 0], [0, 45]])


@pytest.mark.parametrize("null", ["", "null", "NULL", "0", "3.4028235e38"])
def test_a_pose_is_never_interpolated(tmp_path, null):
    blank = dict.fromkeys(MATRIX, null)
    assert converted(csv_table(tmp_path / "a", [CAMERAS["RFU"], blank, CAMERAS["RFU"]]))["pos_x"] == [32, None, 32]
    without = converted(csv_table(tmp_path / "b", [blank] * 3))
    assert (without["pos_x"], without.facts["has_pose"], without.faults) == ([None] * 3, False, [])


def test_held_keys_give_presses_and_releases(tmp_path):
    rows = [{"input_keys": "W|LShift"}, {"input_keys": "shift_l | a", "input_mouse_buttons": "Left|Right"}, {}]
    session = converted(csv_table(tmp_path, rows))
    assert session["keys"] == [["LSHIFT", "W"], ["A", "LSHIFT"], []]
    assert (session["keys_down"], session["keys_up"]) == ([["LSHIFT", "W"], ["A"], []], [[], ["W"], ["A", "LSHIFT"]])
    assert (session["buttons"], session["scroll"]) == ([[], ["LEFT", "RIGHT"], []], [None] * 3)


def test_a_table_without_input_has_none(tmp_path):
    session = converted(csv_table(tmp_path, [dict.fromkeys(CSV_INPUT, "null")] * 2))
    assert (session["keys"], session["mouse_dx"], session.facts["has_input"]) == ([None] * 2, [None] * 2, False)


def test_the_lens_is_the_usual_one(tmp_path):
    rows = [{"camera_fx": fx, "camera_fy": 30, "camera_cx": 32, "camera_cy": 24} for fx in (90, 25, 25)]
    assert converted(csv_table(tmp_path, rows)).facts["intrinsics"]["fx"] == 25


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("key_binding.json", {"w": ["walk"], "Up": "walk", "MouseLeft": ["fire", "use"], "Q": None}),
        ("key_bindings.json", {"walk": ["w", "Up"], "fire": "MouseLeft", "use": "LMB", "crouch": []}),
    ],
)
def test_bindings_come_by_key_or_by_action(tmp_path, name, document):
    write_json(csv_table(tmp_path, [{}]) / name, document)
    assert found(tmp_path).recordings[0].bindings == {"W": ("walk",), "ARROWUP": ("walk",), "LEFT": ("fire", "use")}


def test_timestamps_that_step_16_16_50_ms_are_a_finding(tmp_path):
    rows = [{"timestamp_ms": ms} for ms in (0, 16, 32, 82, 98, 114, 164)]
    (finding,) = converted(csv_table(tmp_path, rows, fps=60)).findings
    assert (finding.code, finding.start_frame, finding.end_frame) == ("uneven_timestamps", 3, 7)
    assert "the step to frame 3 is 50 ms, not 17 ms" in finding.message


def test_timestamps_in_whole_milliseconds_are_even(tmp_path):
    assert converted(csv_table(tmp_path, [{}] * 12, fps=60)).findings == []


@pytest.mark.parametrize(("rows", "status"), [(7, "unverified"), (8, "withheld"), (1, "withheld")])
def test_a_count_that_is_off_by_more_than_one_withholds(tmp_path, rows, status):
    assert audited(csv_table(tmp_path, [{}] * rows, frames=6)).status == status


def reversed_columns(text):
    return "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines())


RETYPED = {
    "upper case": str.upper,
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "title and empty rows": lambda text: "Frames, as exported\n\n" + text.replace("\n", "\n,,,\n"),
    "further columns": lambda text: text.replace("\n", ",extra\n"),
    "no last line end": str.rstrip,
    "other order": reversed_columns,
}


@pytest.mark.parametrize("retype", RETYPED.values(), ids=RETYPED)
def test_a_retyped_table_reads_the_same(tmp_path, retype):
    rows = [CAMERAS["RFU"] | {"input_keys": "W|A", "input_mouse_dx": -2.5}, CAMERAS["RFU"] | {"input_mouse_dy": 1200}]
    table = csv_table(tmp_path, rows) / "frames.csv"
    put(table, retype(table.read_text()))
    session = converted(tmp_path)
    assert (session["keys"], session["mouse_dx"], session["mouse_dy"]) == ([["A", "W"], []], [-2.5, 0], [0, 1200])
    assert (first_pose(session), session.faults) == ([32, 64, 96, 90, 30, 0], [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("77", "n/a", "frames.csv, line 3: 'input_mouse_dx' is 'n/a', which is not a number"),
        ("77", '"1,234"', "frames.csv, line 3: 'input_mouse_dx' is '1,234', which is not a number"),
        ("77", "7,7", "frames.csv, line 3: has 28 cells, and the header has 27"),
        ("77", '"7\n7"', "frames.csv, line 3: has a line break inside a cell"),
        ("\n1,50", "\n,50", "frames.csv, line 3: has no value for 'frame_id'"),
        ("input_keys", "pressed", "frames.csv, line 1: has no value for 'input_keys'; the fields there are: frame_id,"),
        ("camera_fx", "Input Keys", "frames.csv, line 1: has two columns named 'input_keys'"),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, old, new, message):
    edit(csv_table(tmp_path, [{}, {"input_mouse_dx": 77}, {}]) / "frames.csv", old, new)
    assert converted(tmp_path).message("unreadable").startswith(message)


def test_a_comma_that_may_group_thousands_is_not_guessed(tmp_path):
    table = csv_table(tmp_path, [{"input_mouse_dx": 1234}]) / "frames.csv"
    put(table, table.read_text().replace(",", "\t").replace("1234", "1,234"))
    assert "line 2: 'input_mouse_dx' is '1,234'" in converted(tmp_path).message("unreadable")


def test_beside_decimal_commas_times_and_points_are_read_unless_they_may_group_thousands():
    def read(*rows):
        lines = Lines(pa.table({"line": [1, 2, 3], "text": [f"{row}\n" for row in ("at;x;y", *rows)]}), None)
        fields = (Field("at", "time"), Field("x", "number"), Field("y", "number"))
        return parse_delimited([lines], fields, "log.csv", {}, print).select(["at", "x", "y"]).unpacked().to_pydict()

    rows = "1970-01-01T00:00:01.250Z;1,5;0.25", "1970-01-01 00:00:02,5;-2;12.5"
    assert read(*rows) == {"at": [1.25, 2.5], "x": [1.5, -2], "y": [0.25, 12.5]}
    for grouped in ("1.234", "1.234,5"):
        with pytest.raises(ContentError, match=f"line 3: 'y' is '{grouped}'"):
            read(rows[0], f"3;0;{grouped}")


def test_a_cut_last_row_is_left_out(tmp_path):
    table = csv_table(tmp_path, [{"input_keys": "W"}] * 3) / "frames.csv"
    put(table, table.read_bytes()[:-9])
    session = converted(tmp_path)
    assert (session["keys"], session.faults) == ([["W"], ["W"], None], ["log_cut"])


def test_unknown_axes_are_refused(tmp_path):
    message = converted(csv_table(tmp_path, [{}], session={"axis_convention": "RDF"})).message("unreadable")
    assert message.startswith("session.json: 'axis_convention' is 'RDF'; the known ones are RFU, RUB")
