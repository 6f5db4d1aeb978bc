"""Logs that lie, in each layout that can tell the lie."""

import json
import random

import pytest

from tests.layouts import writers
from tests.layouts.stages import audited, converted
from tests.layouts.writers import FPS, QPC_HZ, QPC_START, camera_row, matrix_cells, obs_event, put, vpt_row

FRAMES, FRAME_MS = 40, 1000 // FPS
NAN = float("nan")
ALIGNED = {"alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ}}


def move(ms, dx=1.0):
    return ms, "mouse_move", {"dx": dx, "dy": 0}


def key(ms, edge):
    return ms, f"key_{edge}", {"key": "W"}


MOVES = [move(ms + 10, 1.0 + ms % 7) for ms in range(0, FRAMES * FRAME_MS, FRAME_MS)]
COUNTS = [fields["dx"] for *_, fields in MOVES]


def as_obs(folder, events):
    return writers.obs(folder, FRAMES, events=[obs_event(ms, kind, **fields) for ms, kind, fields in events])


def as_engine(folder, events):
    stamped = [
        {"frame": int(ms // FRAME_MS), "qpc": QPC_START + round(ms * QPC_HZ / 1000), "type": kind} | fields
        for ms, kind, fields in events
    ]
    return writers.engine(folder, FRAMES, contract=ALIGNED, input=stamped)


def as_segments(folder, events):
    run = writers.segment_tables(folder, counts=(FRAMES,), num_events=None)
    run["events"] = [
        {"session_id": "s", "run_id": "r0", "segment_id": "00000", "qpc": QPC_START + round(ms * QPC_HZ / 1000)}
        | {"type": kind, "vk": 87 if "key" in fields else None, "dx": fields.get("dx"), "dy": fields.get("dy")}
        for ms, kind, fields in events
    ]
    return writers.segments(folder, run)


def as_owa(folder, events):
    def message(ms, kind, fields):
        if kind == "mouse_move":
            return ms, "mouse/raw", {"last_x": fields["dx"], "last_y": fields["dy"]}
        return ms, "keyboard", {"event_type": {"key_down": "press", "key_up": "release"}[kind], "vk": 87}

    return writers.owa(folder, [message(*event) for event in events], range(0, FRAMES * FRAME_MS, FRAME_MS))


def as_clip(folder, events):
    return writers.clip(folder, [{"mouse": fields} for *_, fields in events])


def as_csv(folder, events):
    return writers.csv_table(folder, [{"input_mouse_dx": fields["dx"]} for *_, fields in events])


def as_vpt(folder, events):
    return writers.vpt(folder, [vpt_row(dx=fields["dx"], tick=tick) for tick, (*_, fields) in enumerate(events)])


OF_EVENTS, OF_ROWS = [as_obs, as_engine, as_segments, as_owa], [as_clip, as_csv, as_vpt]


@pytest.mark.parametrize("write", OF_EVENTS)
def test_auto_repeat_that_is_sent_as_release_and_press_is_one_press(tmp_path, write):
    repeats = [key(ms, edge) for ms in range(610, 1200, 33) for edge in ("up", "down")]
    again = [key(1260, "up"), key(1290, "down"), key(1400, "up")]
    session = converted(write(tmp_path, [key(110, "down"), *repeats, *again]))
    assert [frame for frame, keys in enumerate(session["keys_down"]) if keys] == [2, 25]
    assert session["keys"][2:25] == [["W"]] * 23
    assert session.faults == ["false_releases"]


def test_a_log_by_frame_shows_auto_repeat_by_its_train(tmp_path):
    def rows(repeats):
        held, both = {"keys": ["w"]}, {"keys": ["w"], "keys_down": ["w"], "keys_up": ["w"]}
        return [held | {"keys_down": ["w"]}, *[held] * 2, *[both] * repeats, {"keys_up": ["w"]}]

    assert sum(map(len, converted(writers.clip(tmp_path / "a", rows(12)))["keys_down"])) == 1
    assert sum(map(len, converted(writers.clip(tmp_path / "b", rows(1)))["keys_down"])) == 2


@pytest.mark.parametrize(
    ("value", "code"),
    [(1e30, "impossible_number"), (-32768, "impossible_number"), (NAN, "not_a_number"), (float("inf"), "not_a_number")],
)
@pytest.mark.parametrize("write", OF_EVENTS + OF_ROWS)
def test_a_count_that_cannot_be_is_null_in_its_frame_alone(tmp_path, write, value, code):
    session = converted(write(tmp_path, [*MOVES[:7], move(360, float(value)), *MOVES[8:]]))
    assert session["mouse_dx"] == [*COUNTS[:7], None, *COUNTS[8:]]
    assert session.faults == [code]
    assert max(map(abs, session.tables["input_events"]["dx"].drop_null().to_pylist())) < 10


@pytest.mark.parametrize("write", OF_EVENTS)
@pytest.mark.parametrize(
    "events",
    [
        MOVES + MOVES,
        MOVES[:25] + MOVES[15:],
        [event for event in MOVES for _ in range(2)],
        [*MOVES[:9], *sorted(MOVES[9:] * 3)],
    ],
    ids=["the log", "a buffer", "each row", "some rows thrice"],
)
def test_events_that_are_written_twice_count_once(tmp_path, write, events):
    session = converted(write(tmp_path, events))
    assert (session["mouse_dx"], session.faults) == (COUNTS, ["rows_repeated"])


@pytest.mark.parametrize("write", OF_ROWS)
def test_rows_that_are_written_twice_count_once(tmp_path, write):
    write(tmp_path, MOVES)
    (log,) = [*tmp_path.glob("*.jsonl"), *tmp_path.glob("*.csv")]
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines + lines[-FRAMES:]))
    session = audited(tmp_path)
    assert session["mouse_dx"] == COUNTS and "rows_repeated" in session.faults


@pytest.mark.parametrize("seed", range(5))
def test_true_events_that_a_coarse_clock_makes_alike_all_count(tmp_path, seed):
    dice = random.Random(seed)
    events = [move(ms, dice.choice([1, 1, 2])) for ms in sorted(dice.choices(range(0, 2000, 16), k=300))]
    session = converted(as_obs(tmp_path, events))
    assert (sum(session["mouse_dx"]), session.faults) == (sum(fields["dx"] for *_, fields in events), [])


def test_telemetry_that_is_written_twice_counts_once_and_two_hits_stay_two(tmp_path):
    events = [{"frame": frame, "kind": "hit"} for frame in (0, 2, 2, 3)]
    assert len(converted(writers.engine(tmp_path, events=events * 2)).tables["game_events"]) == 4


@pytest.mark.parametrize("write", [as_obs, as_segments, as_owa])
def test_input_is_null_from_a_clock_that_jumps_ahead(tmp_path, write):
    session = audited(write(tmp_path, [(ms + 3.6e6 * (ms > 1500), *rest) for ms, *rest in MOVES]))
    assert session["mouse_dx"] == COUNTS[:30] + [None] * 10
    assert {"clock_jump", "events_outside"} <= {*session.faults}
    assert "the clock of a log jumps" in session.message("not_verified")


@pytest.mark.parametrize("write", [as_obs, as_segments])
def test_input_is_null_from_where_a_clock_jumps_back_to(tmp_path, write):
    session = converted(write(tmp_path, [(ms - 503 * (ms > 1500), *rest) for ms, *rest in MOVES]))
    assert session["mouse_dx"] == COUNTS[:20] + [None] * 20
    assert "clock_jump" in session.faults


@pytest.mark.parametrize("write", [as_obs, as_segments, as_owa])
def test_a_stray_event_or_a_logger_that_runs_on_is_no_jump(tmp_path, write):
    session = converted(write(tmp_path, [move(-9000), *MOVES, *map(move, range(2010, 5000, 100)), move(1e7)]))
    assert (session["mouse_dx"], session.faults) == (COUNTS, ["events_outside"])


def test_a_log_on_another_clock_is_null_throughout(tmp_path):
    session = audited(as_obs(tmp_path, [(ms + 1.79e12, *rest) for ms, *rest in MOVES]))
    assert (session.status, session.facts["has_input"], session["keys"]) == ("unverified", False, [None] * FRAMES)


@pytest.mark.parametrize(("jump_s", "is_doubted"), [(3, False), (3600, True), (-3, True)])
def test_a_log_by_frame_may_pause_and_may_not_jump(tmp_path, jump_s, is_doubted):
    clip = writers.clip(tmp_path / "clip", [{"t_s": k / FPS + jump_s * (k >= 20)} for k in range(FRAMES)])
    table = writers.csv_table(
        tmp_path / "csv", [{"timestamp_ms": k * FRAME_MS + jump_s * 1000 * (k >= 20)} for k in range(FRAMES)]
    )
    assert ["clock_jump" in converted(folder).faults for folder in (clip, table)] == [is_doubted] * 2


@pytest.mark.parametrize(("holes", "code"), [([[10, 29], [45, 64]], "capture_hole"), ([], "clock_jump")])
def test_an_engines_counter_may_jump_only_by_the_holes_that_it_lists(tmp_path, holes, code):
    def qpc(k):
        return QPC_START + (k + 20 * (k >= 10) + 20 * (k >= 25)) * QPC_HZ // FPS

    contract = ALIGNED | {"frame_accounting": {"alignment": {"missing_tick_ranges": holes}}}
    rows = [{"frame": k, "qpc": qpc(k), "type": "mouse_move", "dx": 1, "dy": 0} for k in range(FRAMES)]
    session = converted(writers.engine(tmp_path, FRAMES, contract=contract, input=rows))
    assert session.faults == [code]
    assert session.tables["input_events"]["t_s"].to_pylist() == pytest.approx(session["t_s"])
    assert [frame for frame, follows in enumerate(session["follows_pause"]) if follows] == [10, 25] * bool(holes)


@pytest.mark.parametrize("write", [as_obs, as_engine, as_segments])
def test_input_is_null_while_a_gamepad_has_the_game(tmp_path, write):
    pad = [(ms, "gamepad_axis", {}) for ms in (510, 620, 730)]
    session = audited(write(tmp_path, [*MOVES[:10], *pad, *MOVES[30:]]))
    assert session["mouse_dx"] == COUNTS[:10] + [None] * 20 + COUNTS[30:]
    assert (session.status, session["keys"]) == ("unverified", [None] * FRAMES)
    assert "a gamepad" in session.message("input_unread")


@pytest.mark.parametrize("write", [as_obs, as_engine])
def test_a_rare_kind_of_row_that_lacks_a_field_costs_its_frame_alone(tmp_path, write):
    odd = [(2000 - 30, "scroll", {"delta": -120}), (2000 - 20, "key_down", {"code": 5})]
    session = converted(write(tmp_path, [*MOVES, *odd]))
    assert (session["mouse_dx"], session.faults) == (COUNTS, ["field_missing"])
    assert (session["scroll"][-2:], session["keys"][-2:]) == ([0, None], [[], None])
    assert "rename it in gamerec.toml" in session.findings[-1].message


def test_keys_that_all_go_by_another_name_are_null_and_not_certified(tmp_path):
    session = audited(as_engine(tmp_path, sorted([*MOVES, *((ms, "key_down", {"code": 5}) for ms in (5, 55, 105))])))
    assert (session["keys"], session["mouse_dx"]) == ([None] * FRAMES, COUNTS)
    assert "could not be read" in session.message("not_verified")


def test_a_header_row_with_no_frame_is_left_out(tmp_path):
    log = as_engine(tmp_path, MOVES) / "telemetry/input.jsonl"
    put(log, json.dumps({"version": 4}) + "\n" + log.read_text())
    assert converted(tmp_path)["mouse_dx"] == COUNTS


@pytest.mark.parametrize("name", ["px", "yaw"])
def test_an_impossible_pose_is_null_in_each_layout(tmp_path, name):
    level = (1, 0, 0), (0, 0, 1), (0, -1, 0), (0, 0, 0)
    cell, field = {"px": ("c2w_m03", "xpos"), "yaw": ("c2w_m00", "yaw")}[name]
    for folder in (
        writers.engine(tmp_path / "e", 2, camera=[camera_row(0), camera_row(1, **{name: 1e30})]),
        writers.csv_table(tmp_path / "c", [matrix_cells(*level), matrix_cells(*level) | {cell: 1e30}]),
        writers.vpt(tmp_path / "v", [vpt_row(), vpt_row(**{field: 1e30})]),
    ):
        session = converted(folder)
        assert (session["pos_x"], session["yaw_deg"][1]) == ([0, None], None)
        assert "impossible_number" in session.faults


def test_an_impossible_lens_is_null(tmp_path):
    session = converted(writers.engine(tmp_path, contract={"intrinsics": {"fx": 1e300, "fy": 9, "cx": 3, "cy": 2}}))
    assert (session.facts["intrinsics"], session.faults) == (None, ["impossible_number"])


@pytest.mark.parametrize("log", ["camera", "input"])
def test_an_empty_log_is_named_and_not_certified(tmp_path, log):
    session = audited(writers.engine(tmp_path, **{log: []}))
    assert session.message("log_empty").startswith(f"telemetry/{log}.jsonl is empty")
    assert session.message("not_verified") == "Not certified: a log is empty."


def test_a_file_that_is_refused_is_not_read_on_for_its_hash(tmp_path):
    with (writers.engine(tmp_path) / "telemetry/input.jsonl").open("wb") as log:
        log.truncate(1 << 24)
    session = audited(tmp_path)
    hashes = dict(zip(*session.tables["files"].select(["path", "sha256"]).to_pydict().values(), strict=True))
    assert session.status == "unreadable" and hashes["telemetry/input.jsonl"] is None and hashes["session.json"]


def test_a_gamepad_is_noticed_in_a_log_by_frame_and_in_a_topic(tmp_path):
    def stick(k):
        return 0.5 * (k >= 30)

    moves = [fields if k < 30 else {"dx": 0} for k, (*_, fields) in enumerate(MOVES)]
    pads = [{"gamepad": {"left": {"x": 0.0}, "right": {"x": stick(k)}, "button1": False}} for k in range(FRAMES)]
    clip = writers.clip(tmp_path / "clip", [pad | {"mouse": fields} for pad, fields in zip(pads, moves, strict=True)])
    table = writers.csv_table(tmp_path / "csv", [{"input_mouse_dx": fields["dx"]} for fields in moves]) / "frames.csv"
    header, *lines = table.read_text().splitlines()
    put(table, "\n".join([f"{header},input_gamepad_lx", *(f"{line},{stick(k)}" for k, line in enumerate(lines)), ""]))
    raw = [(ms, "mouse/raw", {"last_x": fields["dx"], "last_y": 0}) for ms, _, fields in MOVES[:30]]
    pad = [(ms, "gamepad/state", {"lx": 0.5}) for ms, *_ in MOVES[30:]]
    (tmp_path / "owa").mkdir()
    for folder in (clip, table.parent, writers.owa(tmp_path / "owa", raw + pad, range(0, 2000, FRAME_MS))):
        session = converted(folder)
        assert (session["mouse_dx"], session.faults) == (COUNTS[:30] + [None] * 10, ["input_unread"])
    at_rest = writers.clip(tmp_path / "idle", [pads[0] | {"mouse": fields} for fields in moves])
    assert converted(at_rest).faults == []


def test_a_pose_that_is_null_throughout_is_no_pose(tmp_path):
    session = audited(writers.engine(tmp_path, camera=[camera_row(k, px=NAN) for k in range(4)]))
    assert not session.facts["has_pose"] and "a log is empty" in session.message("not_verified")


@pytest.mark.parametrize(
    ("write", "path"),
    [
        (as_clip, "clip.jsonl"),
        (as_csv, "frames.csv"),
        (as_csv, "key_binding.json"),
        (as_engine, "telemetry/world.json"),
    ],
)
def test_an_empty_file_costs_only_what_it_should_hold(tmp_path, write, path):
    put(write(tmp_path, MOVES) / path, "")
    session = audited(tmp_path)
    assert session.status == "unverified" and session.message("log_empty").startswith(f"{path} is empty")


def test_one_impossible_frame_number_or_a_second_header_costs_no_session(tmp_path):
    log = as_engine(tmp_path / "engine", MOVES) / "telemetry/input.jsonl"
    put(log, log.read_text() + json.dumps({"frame": 2**32 - 1, "type": "mouse_move", "dx": 1, "dy": 0}))
    table = as_csv(tmp_path / "csv", MOVES) / "frames.csv"
    put(table, table.read_text() * 2)
    assert converted(tmp_path / "engine")["mouse_dx"] == converted(tmp_path / "csv")["mouse_dx"] == COUNTS
