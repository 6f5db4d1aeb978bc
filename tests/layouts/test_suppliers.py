"""Files as the suppliers' own recorders and tools leave them."""

import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import (
    csv_table,
    edit,
    engine,
    obs,
    obs_event,
    owa,
    put_table,
    segment_tables,
    segments,
    vpt,
    vpt_row,
)

MAC = {"platform": "mac", "input_latency_bias_ms": 50}
CHANGES = [obs_event(ms, "flags_changed") for ms in (60, 110, 160, 260)]


def obs_rows(*held):
    return [{"frame": k, "key": keys, "mouse": {"dx": 0, "dy": 0}} for k, keys in enumerate(held)]


HELD = obs_rows([], ["LeftShift"], ["LeftShift", "Function", "W"], ["Function"], ["Function"], [], [], [])
SHOWN = [[], [], ["LSHIFT"], ["FN", "LSHIFT"], ["FN"], ["FN"], [], []]


def test_a_macs_modifiers_come_from_its_table_at_the_times_of_its_events(tmp_path):
    session = converted(obs(tmp_path, 8, MAC, events=CHANGES, actions=HELD))
    assert (session["keys"], session.faults) == (SHOWN, [])
    assert session.tables["input_events"]["t_s"].to_pylist() == pytest.approx([0.11, 0.16, 0.21, 0.31])


def test_a_macs_resampled_table_gets_its_modifiers_too(tmp_path):
    assert converted(obs(tmp_path, 8, MAC, actions_resampled=obs_rows(*[[]] * 8), actions=HELD))["keys"] == SHOWN


def test_a_modifier_that_nothing_names_makes_the_keys_null(tmp_path):
    session = converted(obs(tmp_path, 8, MAC, events=CHANGES[::3]))
    assert (session["keys"], session.faults) == ([[], [], *[None] * 5, []], ["input_unread"])


@pytest.mark.parametrize(
    ("platform", "names"), [("mac", ["MIDDLE", "X1", "X2"]), ("windows", ["RIGHT", "MIDDLE", "X1"])]
)
def test_a_mac_counts_its_buttons_from_zero(tmp_path, platform, names):
    events = [obs_event(50 * k, "mouse_button_down", button=f"Button{k + 2}") for k in range(3)]
    assert converted(obs(tmp_path, 3, {"platform": platform}, events=events))["buttons_down"] == [[n] for n in names]


@pytest.mark.parametrize(
    ("counts", "is_kept"),
    [
        ({"total_frames": 13}, True),
        ({"total_frames": 400}, False),
        ({"total_frames": 400, "file_video_frames": 4}, True),
        ({"total_frames": 4, "file_video_frames": 13}, False),
    ],
)
def test_only_the_files_own_count_of_frames_is_exact(tmp_path, counts, is_kept):
    session = audited(obs(tmp_path, 4, {"video_meta": counts}, actions=obs_rows(*[[]] * 13)))
    assert ("count_mismatch" not in session.faults) == is_kept


def test_a_wheel_turns_in_notches_and_a_sideways_turn_is_no_scroll(tmp_path):
    turns = [(0, "wheel", {"delta": 240, "horizontal": False}), (1, "wheel", {"delta": 120, "horizontal": True})]
    run = segment_tables(tmp_path, [*turns, (2, "wheel", {"delta": -60, "horizontal": None})])
    assert converted(segments(tmp_path, run))["scroll"] == [2, 0, -0.5, 0, 0, 0]


NOON = datetime(2026, 7, 1, 12)
NOON_S = int(NOON.replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["2026-07-01T14:00:00+02:00"] * 2),
        pa.array([NOON_S * 10**3] * 2),
        pa.array([NOON_S * 10**9] * 2),
        pa.array([NOON_S * 10**9 + 7] * 2, pa.timestamp("ns", "UTC")),
    ],
    ids=lambda column: str(column.type),
)
def test_a_run_is_dated_by_its_estimated_utc_time(tmp_path, column):
    table = segments(tmp_path, segment_tables(tmp_path, utc_error_ms=40)) / "data/segments.parquet"
    pq.write_table(pq.read_table(table).append_column("start_utc_estimated", column), table)
    assert found(tmp_path).recordings[0].recorded_at == NOON


def test_runs_keep_their_batches_and_one_that_was_not_downloaded_is_one_line(tmp_path):
    segments(tmp_path, *(segment_tables(tmp_path, run=f"r{n}", batch=f"b{n}") for n in range(3)))
    shutil.rmtree(tmp_path / "videos/s/r1")
    delivery = found(tmp_path)
    assert {each.session_id: each.batch for each in delivery.recordings} == {"s.r0": "b0", "s.r2": "b2"}
    assert delivery.absent == ["s.r1"] and len(delivery.notes) == 1


def test_a_segment_that_is_listed_twice_is_one(tmp_path):
    run = segment_tables(tmp_path, [(0, "mouse_move", {"dx": 3})])
    session = audited(segments(tmp_path, run, run))
    assert session["mouse_dx"] == [3, 0, 0, 0, 0, 0] and "rows_repeated" in session.faults


def test_the_index_names_a_redacted_title_and_what_was_not_downloaded(tmp_path):
    engine(tmp_path / "sessions/a", manifest={"game": "[REDACTED]"})
    assert found(tmp_path).recordings[0].title is None
    put_table(tmp_path / "metadata/sessions.parquet", [{"session_uuid": name, "game": "Game 7"} for name in "abcdef"])
    delivery = found(tmp_path)
    assert [(each.session_id, each.title) for each in delivery.recordings] == [("a", "Game 7")]
    assert delivery.notes == [
        f"{tmp_path}/metadata/sessions.parquet lists 5 sessions that were not downloaded: b, c, d, …."
    ]


def test_a_table_may_lack_all_of_its_pose_columns_and_not_some(tmp_path):
    table = csv_table(tmp_path, [{"input_mouse_dx": 2}]) / "frames.csv"
    edit(table, "c2w_m0", "other_0")
    assert "has no value for 'c2w_m00'" in converted(tmp_path).message("unreadable")
    edit(table, "c2w_m", "other_")
    session = converted(tmp_path)
    assert (session["mouse_dx"], session["pos_x"], session.faults) == ([2], [None], [])


def test_the_files_of_one_vpt_play_are_one_suppliers_session(tmp_path):
    for stem in ("setter-02e4-20220421-092639", "setter-02e4-20220421-093140", "setter-9f1c-20220421-092639"):
        vpt(tmp_path, [vpt_row()], stem=stem)
    assert [each.supplier_session_id for each in found(tmp_path).recordings] == ["setter-02e4"] * 2 + ["setter-9f1c"]


def test_an_old_owa_file_has_other_names(tmp_path):
    screens = [(ms, {"path": "desk.mkv", "pts": ms * 10**6}) for ms in (0, 50, 100, 150)]
    session = converted(owa(tmp_path, [(60, "mouse/raw", {"dx": 4, "dy": -2})], screens=screens))
    assert (session["mouse_dx"], session["mouse_dy"], session.faults) == ([0, 4, 0, 0], [0, -2, 0, 0], [])


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("Take 1.mkv", "Take 1.mkv"),
        ("videos/take.mkv", "videos/take.mkv"),
        ("C:\\Users\\player\\take.mkv", "take.mkv"),
        ("file:///data/Take%201.mkv", "Take 1.mkv"),
    ],
)
def test_an_owa_log_names_its_video(tmp_path, uri, path):
    screens = [(ms, {"media_ref": {"uri": uri, "pts_ns": ms * 10**6}}) for ms in (0, 50, 100, 150)]
    owa(tmp_path, [(60, "mouse/raw", {"last_x": 4, "last_y": 0})], screens=screens)
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / "desk.mkv").rename(tmp_path / path)
    assert (converted(tmp_path)["mouse_dx"], found(tmp_path).notes) == ([0, 4, 0, 0], [])


@pytest.mark.parametrize(("covered", "code"), [(range(2, 8), "video_margin"), (range(2, 5), "input_unread")])
def test_input_is_null_in_the_margins_that_owas_trim_leaves(tmp_path, covered, code):
    screens = [(50 * k, {"media_ref": {"uri": "desk.mkv", "pts_ns": 50 * k * 10**6}}) for k in covered]
    session = audited(owa(tmp_path, [(110, "mouse/raw", {"last_x": 4, "last_y": 0})], range(0, 500, 50), screens))
    assert session["mouse_dx"] == [4 * (k == 2) if k in covered else None for k in range(10)]
    assert session.faults == sorted([code, "not_verified"])
