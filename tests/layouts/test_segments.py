from fractions import Fraction

import pytest
import zstandard

from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import put, segment_tables, segments
from tests.recorder.media import sha256, write_json

W, LCTRL = {"vk": 87}, {"vk": 162}


def test_fifty_segments_at_29_97_fps_end_at_the_exact_time(tmp_path):
    rate, last = Fraction(30_000, 1001), 50 * 289 - 1
    run = segment_tables(tmp_path, [(last, "key_down", W)], counts=[289] * 50, fps=rate)
    session = converted(segments(tmp_path, run))
    assert session["t_s"][-1] == float(last / rate)
    assert (session["keys_down"][-2:], session.faults) == ([[], ["W"]], [])


def test_each_run_is_a_session_with_its_own_rate_and_flags(tmp_path):
    certified = {"non_trainable": False, "production_certified": True, "run_stop_reason": "done"}
    barred = {"non_trainable": True, "production_certified": False, "run_stop_reason": "foreground_lost"}
    slow = segment_tables(tmp_path, [(1, "key_down", W)], fps=30, **certified)
    fast = segment_tables(tmp_path, [(4, "key_down", LCTRL)], fps=60, run="r1", **barred)
    first, second = found(segments(tmp_path, slow, fast)).recordings
    assert (first.session_id, first.trainable, first.production_certified) == ("s.r0", True, True)
    assert (second.session_id, second.trainable, second.production_certified) == ("s.r1", False, False)
    assert (second.run_stop_reason, second.metadata["game_id"]) == ("foreground_lost", "Keep")
    session = converted(tmp_path, session_id="s.r1")
    assert (session["t_s"][3], session["keys"]) == (0.05, [[]] * 4 + [["LCTRL"]] * 2)


def test_keys_carry_across_segments_and_windows_are_half_open(tmp_path):
    events = [(1, "key_down", W), (2.99, "mouse_down", {"vk": 2}), (3, "key_down", W), (4, "key_up", W)]
    session = converted(segments(tmp_path, segment_tables(tmp_path, [*events, (5, "wheel", {"dy": -1})])))
    assert session["keys"] == [[], ["W"], ["W"], ["W"], [], []]
    assert session["keys_down"] == [[], ["W"], [], [], [], []]
    assert (session["buttons"], session["scroll"]) == ([[], []] + [["RIGHT"]] * 4, [0, 0, 0, 0, 0, -1])
    assert session.faults == []


def test_lost_ctrl_and_clamped_counts_are_rebuilt_from_the_events(tmp_path):
    events = [(1, "key_down", LCTRL), *[(2.5, "mouse_move", {"dx": 150, "dy": -5})] * 2]
    run = segment_tables(tmp_path, events, counts=[3])
    for row, (dx, dy) in zip(run["frames"], [(0, 0), (0, 0), (200, -10)], strict=True):
        row |= {"keys": [], "pointer_dx": dx, "pointer_dy": dy}
    session = converted(segments(tmp_path, run))
    assert (session["keys"], session["mouse_dx"]) == ([[], ["LCTRL"], ["LCTRL"]], [0, 0, 300])
    differences = [(f.code, f.start_frame, f.end_frame) for f in session.findings]
    assert differences == [("supplier_table_differs", 1, 3), ("supplier_table_differs", 2, 3)]


@pytest.mark.parametrize(
    ("other", "toml", "expected"),
    [
        ({}, "", ["crouch_low", "move_forward"]),
        ({}, '[titles.Keep.bindings]\nLCTRL = "prone"', ["move_forward", "prone"]),
        ({"game_id": "Moat"}, "", None),
        ({"walk": "jump"}, "", None),
    ],
    ids=["from another run", "from the settings", "not from another game", "nor from other bindings"],
)
def test_the_action_that_was_lost_with_ctrl_is_rebuilt_or_null(tmp_path, other, toml, expected):
    events = [(0, "key_down", W), (1, "key_down", LCTRL), (2, "key_up", LCTRL), (2.1, "key_down", {"vk": 69})]
    events.append((2.2, "key_up", {"vk": 69}))
    early, late = (segment_tables(tmp_path, events, counts=[3], run=run) for run in ("r0", "r1"))
    for rows in late.values():
        for row in rows:
            row["session_id"] = "t"
    late["segments"][0]["game_id"] = other.get("game_id", "Keep")
    for lost, whole in zip(early["frames"], late["frames"], strict=True):
        lost |= {"keys": [87], "actions": ["move.forward"]}
        whole |= {"keys": [87], "actions": [other.get("walk", "move.forward")]}
    late["frames"][1]["keys"].append(162)
    late["frames"][1]["actions"].append("crouch.low")
    session = converted(segments(tmp_path, early, late), toml, session_id="s.r0")
    assert session["actions"] == [["move_forward"], expected, ["move_forward"]]


def test_the_suppliers_actions_and_duplicates_are_kept(tmp_path):
    run = segment_tables(tmp_path, [(0, "key_down", W), (1, "mouse_move", {"dx": 900, "absolute": True})], counts=[2])
    run["frames"][0] |= {"keys": [87], "actions": ["move.forward"], "duplicate": False}
    run["frames"][1] |= {"keys": [87], "actions": [], "duplicate": True}
    session = converted(segments(tmp_path, run), '[titles.Keep.bindings]\nW = "walk"')
    assert (session["actions"], session["is_duplicate"]) == ([["move_forward"], []], [False, True])
    assert (session["mouse_dx"], session.faults) == ([0, 0], [])


def test_a_run_of_one_frame_without_events_is_idle(tmp_path):
    session = converted(segments(tmp_path, segment_tables(tmp_path, counts=[1])))
    assert (session["keys"], session["mouse_dx"], session.faults) == ([[]], [0], [])


def test_a_segment_that_lacks_its_last_row_shifts_no_later_one(tmp_path):
    run = segment_tables(tmp_path, [(2.5, "key_down", LCTRL), (4, "key_down", W)])
    del run["frames"][2]
    session = audited(segments(tmp_path, run))
    assert session["keys_down"] == [[], [], ["LCTRL"], [], ["W"], []]
    assert (session.status, "count_off_by_one" in session.faults) == ("unverified", True)


def test_time_that_is_missing_between_segments_is_a_pause(tmp_path):
    events = [(5, "key_down", W), (6, "mouse_move", {"dx": 70}), (14, "key_up", W)]
    session = converted(segments(tmp_path, segment_tables(tmp_path, events, gap_frames=10)))
    assert "500 ms are missing" in session.message("segment_gap")
    assert session["follows_pause"] == [False, False, False, True, False, False]
    assert (session["keys"][3:], session["keys_up"][4]) == ([["W"], [], []], ["W"])
    assert session.tables["input_events"]["t_s"].to_pylist() == pytest.approx([0.15, 0.15, 0.2])


def test_lost_events_are_reported(tmp_path):
    run = segment_tables(tmp_path, [(1, "key_down", W), (4, "key_up", W)])
    run["events"].pop()
    assert "declares 2 input events" in converted(segments(tmp_path, run)).message("event_count")


@pytest.mark.parametrize(("lost", "cause"), [(0, "begins this run at segment 1"), (1, "from segment 0 to segment 2")])
def test_a_segment_that_the_table_skips_withholds_the_run(tmp_path, lost, cause):
    run = segment_tables(tmp_path, counts=[21, 3, 3])
    del run["segments"][lost]
    session = audited(segments(tmp_path, run))
    assert (session.status, cause in session.message("segment_missing")) == ("withheld", True)


@pytest.mark.parametrize("absent", ["videos/s/r0/00001.mp4", "data/events.parquet"])
def test_an_absent_file_withholds_the_run(tmp_path, absent):
    (segments(tmp_path, segment_tables(tmp_path)) / absent).unlink()
    session = audited(tmp_path)
    assert (session.status, absent in session.message("file_missing")) == ("withheld", True)


@pytest.mark.parametrize(
    ("declared", "missing"),
    [
        ({"num_segments": 2}, {"s.r0": False}),
        ({"num_segments": 3}, {"s.r0": True}),
        ({"runs": [{"run_id": "r0", "num_segments": 3}]}, {"s.r0": True}),
        ({"runs": [{"run_id": run, "num_segments": 2} for run in ("r0", "r1")]}, {"s.r0": False, "s.r1": True}),
        ({"session_id": "t", "num_segments": 1}, {"s.r0": False, "t": True}),
    ],
)
def test_a_session_may_declare_more_segments_than_came(tmp_path, declared, missing):
    write_json(segments(tmp_path, segment_tables(tmp_path)) / "metadata/sessions/s/session.json", declared)
    codes = {r.session_id: [finding.code for finding in r.findings] for r in found(tmp_path).recordings}
    assert codes == {name: ["segment_missing"] * is_missing for name, is_missing in missing.items()}


def test_an_unreadable_declaration_is_a_warning(tmp_path):
    put(segments(tmp_path, segment_tables(tmp_path)) / "metadata/sessions/s/session.json", "{")
    assert converted(tmp_path).faults == ["index_unreadable"]


@pytest.mark.parametrize(
    ("declared", "code"),
    [({}, None), ({"audio_frames": 7201}, "audio_mismatch"), ({"audio_sha256": "0" * 64}, "hash_mismatch")],
)
def test_audio_is_held_to_its_hash_and_length(tmp_path, declared, code):
    file = put(tmp_path / "audio/0.pcm.zst", zstandard.compress(bytes(7200 * 4)))
    audio = {"audio_path": "audio/0.pcm.zst", "audio_sha256": sha256(file), "audio_frames": 7200} | declared
    session = audited(segments(tmp_path, segment_tables(tmp_path, counts=[3], **audio)))
    assert [finding.code for finding in session.findings if finding.severity == "error"] == [code] * bool(code)
    assert session.tables["audits"]["has_audio"].to_pylist() == [True]


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("segments", {"video_path": "../../outside.mp4"}, "lies outside the delivery"),
        ("segments", {"video_path": "videos/s/r0/00000.mp4"}, "lists one file twice"),
        ("segments", {"qpc_frequency": 0}, "'qpc_frequency' that is not positive"),
        ("segments", {"segment_index": None}, "column 'segment_index' has no value in 2 rows"),
        ("events", {"qpc": "soon"}, "data/events.parquet: column 'qpc' is string, which is not a whole number"),
        ("frames", {"frame": 2**40}, "has a 'frame' beyond 20,000,000, which is the limit"),
        ("frames", {"keys": 5}, "column 'keys' is int64, which is not a list of names"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, table, change, cause):
    run = segment_tables(tmp_path, [(1, "key_down", W)])
    run[table] = [row | change for row in run[table]]
    assert cause in converted(segments(tmp_path, run)).message("unreadable")


@pytest.mark.parametrize("text", [b"Keep", b"game_id"])
def test_a_table_whose_text_is_damaged_is_unreadable(tmp_path, text):
    file = segments(tmp_path, segment_tables(tmp_path)) / "data/segments.parquet"
    put(file, file.read_bytes().replace(text, b"\xff" + text[1:]))
    assert "is not a readable Parquet table" in converted(tmp_path).message("unreadable")


@pytest.mark.parametrize("table", ["segments", "frames", "events"])
def test_a_cut_table_is_unreadable(tmp_path, table):
    file = segments(tmp_path, segment_tables(tmp_path)) / f"data/{table}.parquet"
    put(file, file.read_bytes()[:-20])
    assert f"{table}.parquet: is not a readable Parquet table" in converted(tmp_path).message("unreadable")
