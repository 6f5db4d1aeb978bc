import pytest

from tests.layouts.stages import converted
from tests.layouts.writers import clip, csv_table, engine

BINDINGS = {"bindings": {"W": "walk", "LShift": ["sprint", "dodge"], "E": "use", "LBUTTON": "fire"}}


def test_actions_follow_from_whatever_is_held_or_tapped(tmp_path):
    rows = [{"keys": ["W", "LSHIFT"]}, {"keys_down": ["E"], "keys_up": ["E"]}, {"mouse": {"buttons": ["LBUTTON"]}}, {}]
    session = converted(clip(tmp_path, rows, meta=BINDINGS))
    assert session["actions"] == [["dodge", "sprint", "walk"], ["use"], ["fire"], []]
    assert (session.facts["actions_from"], session.findings) == ("bindings", [])


def test_the_settings_override_the_supplier_key_by_key(tmp_path):
    rows = [
        {"keys": ["W"]},
        {"keys": ["E"]},
        {"keys": ["LSHIFT"]},
        {"keys": ["LEFT"], "mouse": {"buttons": ["RBUTTON"]}},
    ]
    toml = '[titles.Keep.bindings]\nw = "forward"\nLeftShift = []\nRIGHT = "aim"\nARROWLEFT = "turn"'
    session = converted(clip(tmp_path, rows, meta=BINDINGS), toml)
    assert session["actions"] == [["forward"], ["use"], [], ["aim", "turn"]]
    assert session.tables["key_bindings"]["key"].to_pylist() == ["ARROWLEFT", "E", "LEFT", "RIGHT", "W"]


def test_the_suppliers_own_actions_are_kept(tmp_path):
    csv_table(tmp_path, [{"input_keys": "W", "input_actions": "Swim|Dive"}, {"input_keys": "W"}])
    session = converted(tmp_path, 'titles.Keep.bindings.W = "walk"')
    assert (session["actions"], session.facts["actions_from"]) == ([["Dive", "Swim"], []], "the supplier")


def test_unbound_keys_are_recorded_and_reported(tmp_path):
    session = converted(clip(tmp_path, [{"keys": ["W", "H"], "keys_down": ["I"], "keys_up": ["I"]}], meta=BINDINGS))
    assert (session["keys"], session["actions"]) == ([["H", "W"]], [["walk"]])
    assert session.message("unbound_keys").endswith(": H, I.")


def test_bindings_that_are_written_the_wrong_way_round_are_reported(tmp_path):
    session = converted(clip(tmp_path, [{"keys": ["W"]}]), 'titles.Keep.bindings.walk = "W"')
    assert session.message("unknown_binding").endswith(": WALK.")


def test_without_bindings_or_without_input_actions_are_null(tmp_path):
    unbound = converted(clip(tmp_path / "a", [{"keys": ["W"]}]))
    silent = converted(engine(tmp_path / "b", 1), 'titles.Keep.bindings.W = "walk"')
    for session in (unbound, silent):
        assert (session["actions"], len(session.tables["action_spans"]), session.findings) == ([None], 0, [])


def test_spans_are_runs_of_equal_actions_and_skip_frames_without_data(tmp_path):
    held = {0: ["W"], 1: ["W", "H"], 2: [], 3: ["W", "E"], 5: ["W", "E"], 6: ["W", "E"]}
    clip(tmp_path, [{"frame": k, "t_s": k / 20, "keys": keys} for k, keys in held.items()], 7, BINDINGS)
    spans = converted(tmp_path).tables["action_spans"].to_pydict()
    assert (spans["start_frame"], spans["end_frame"]) == ([0, 2, 3, 5], [2, 3, 4, 7])
    assert spans["actions"] == [["walk"], [], ["use", "walk"], ["use", "walk"]]
    assert (spans["start_s"], spans["duration_s"]) == ([0, 0.1, 0.15, 0.25], pytest.approx([0.1, 0.05, 0.05, 0.1]))
