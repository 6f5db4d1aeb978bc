import json

import numpy as np
import pytest

from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import QPC_HZ, QPC_START, camera_row, edit, engine, put, put_table, video
from tests.recorder.media import write_jsonl

POSE = ("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg", "roll_deg")
CONTRACT = {"depth_transform": 2, "near_plane_cm": 3, "transform_constants": {"K": 4000, "far_plane_encode": 100_000}}
ALIGNED = {"alignment": {"video0_qpc": QPC_START, "qpc_frequency": QPC_HZ}}


def pose_at(session, frame):
    return [session[name][frame] for name in POSE]


def test_the_manifest_describes_the_session(tmp_path):
    manifest = {"session_uuid": "u-1", "sync_status": "certified", "recorded_at": "2026-03-04T07:00:00+02:00"}
    (recording,) = found(engine(tmp_path, manifest=manifest | {"non_trainable": True})).recordings
    assert (recording.session_id, recording.layout, recording.title) == ("u-1", "engine", "Keep")
    assert (recording.claimed_sync_status, recording.engine, recording.trainable) == ("certified", "unreal", False)
    assert recording.recorded_at.isoformat() == "2026-03-04T05:00:00"
    assert recording.metadata["sync_status"] == "certified"


@pytest.mark.parametrize(
    ("axes", "expected"),
    [("lh_z_up", [1, -2, 3, -30, 10, 5]), ("lh_y_up", [1, 3, 2, 60, -10, -5]), ("RUB", [1, -3, 2, 120, 10, -5])],
)
def test_the_last_camera_row_of_a_frame_wins_in_our_world(tmp_path, axes, expected):
    rows = [camera_row(0, px=999), camera_row(0, px=100, py=200, pz=300, yaw=30, pitch=10, roll=5), camera_row(1)]
    session = converted(engine(tmp_path, 2, world={"coordinate_system": axes, "world_to_meters": 100}, camera=rows))
    assert pose_at(session, 0) == pytest.approx(expected)
    assert (session.facts["pose_is_metric"], session.facts["source_axes"], session.faults) == (True, axes, [])


@pytest.mark.parametrize("is_in_manifest", [False, True])
@pytest.mark.parametrize(("name", "axes"), [("Unity 2022.3", "lh_y_up"), ("unreal", "lh_z_up"), ("Godot", "RUB")])
def test_axes_that_are_not_declared_are_the_engines(tmp_path, name, axes, is_in_manifest):
    named = {"engine": name}
    world = {"world_to_meters": 1} | ({} if is_in_manifest else named)
    session = converted(engine(tmp_path, 1, {"world": named if is_in_manifest else {}}, world, camera=[camera_row(0)]))
    assert session.facts["source_axes"] == axes and axes in session.message("axes_inferred")


def test_yaw_lies_in_a_half_open_range(tmp_path):
    rows = [camera_row(k, yaw=yaw) for k, yaw in enumerate((180, -180, 190, -725))]
    assert converted(engine(tmp_path, camera=rows))["yaw_deg"] == pytest.approx([-180, -180, 170, 5])


def test_without_a_world_pose_keeps_its_units_until_the_settings_give_them(tmp_path):
    engine(tmp_path, 1, world={}, camera=[camera_row(0, px=64, py=32)])
    guessed = converted(tmp_path)
    assert (pose_at(guessed, 0)[:3], guessed.facts["pose_is_metric"]) == ([64, -32, 0], False)
    assert "lh_z_up" in guessed.message("axes_inferred")
    told = converted(tmp_path, '[titles.Keep]\naxes = "lh_y_up"\nunits_per_metre = 32')
    assert (pose_at(told, 0)[:3], told.facts["pose_is_metric"], told.findings) == ([2, 0, 1], True, [])


@pytest.mark.parametrize(("poses", "last"), [(119, None), (121, 119)])
def test_one_pose_too_few_or_too_many_is_kept_with_a_warning_and_shifts_nothing(tmp_path, poses, last):
    session = audited(engine(tmp_path, 120, camera=[camera_row(k, px=100 * k) for k in range(poses)]))
    assert session.status == "unverified"
    assert f"has {poses}" in session.message("count_off_by_one")
    assert session["pos_x"] == [*range(119), last]


def test_a_frame_without_a_whole_pose_is_null(tmp_path):
    rows = [camera_row(0), camera_row(1, px=float("nan")), camera_row(3, px=300)]
    session = converted(engine(tmp_path, camera=rows))
    assert (session["pos_x"], session["yaw_deg"]) == ([0, None, None, 3], [0, None, None, 0])
    assert "no pose in 2 frames" in session.message("pose_gap")


def test_absent_and_empty_streams_are_null(tmp_path):
    session = converted(engine(tmp_path, input=[], events=[], state=[]))
    for column in ("keys", "keys_mask", "buttons", "actions", "mouse_dx", "scroll", "pos_x", "state", "event_kinds"):
        assert session[column] == [None] * 4
    assert (session.facts["has_input"], session.facts["has_pose"], session.faults) == (False, False, ["log_empty"])


def test_events_are_timed_by_their_own_counter(tmp_path):
    rows = [
        {"frame": 1, "qpc": QPC_START + 625_000, "type": "scroll", "dy": 1},
        {"frame": 2, "type": "scroll", "dy": 1},
    ]
    session = converted(engine(tmp_path, contract=ALIGNED, input=rows))
    assert session.tables["input_events"]["t_s"].to_pylist() == [0.0625, 0.1]


def test_a_counter_that_goes_back_is_reported(tmp_path):
    rows = [camera_row(k, qpc=QPC_START + ms * 10_000) for k, ms in enumerate((500, 550, 100, 150))]
    assert "450 ms at frame 2" in converted(engine(tmp_path, contract=ALIGNED, camera=rows)).message("clock_backward")


def test_a_log_may_give_every_field_in_every_row(tmp_path):
    blank = {"key": "", "button": "", "dx": None, "dy": None}
    rows = [
        blank | {"frame": 0, "type": "mouse_down", "button": "left"},
        blank | {"frame": 0, "type": "key_down", "key": " "},
    ]
    session = converted(engine(tmp_path, 1, input=rows))
    assert (session["keys"], session["buttons"], session.faults) == ([["SPACE"]], [["LEFT"]], [])


def test_an_unknown_type_of_event_is_left_out_with_a_warning(tmp_path):
    rows = [{"frame": 0, "type": "hello"}, *[{"frame": 1, "type": "scroll", "dy": 0.0625}] * 32]
    session = converted(engine(tmp_path, 2, input=rows))
    assert "'hello'" in session.message("unknown_event_type")
    assert session["scroll"] == [0, 2]


PLAYED = [
    {"frame": 1, "type": "key_down", "key": "LShift"},
    {"frame": 2, "type": "mouse_move", "dx": 300, "dy": -1},
    {"frame": 3, "type": "key_up", "key": "LShift"},
]
AS_BINNED = [
    {"frame": frame, "keys": keys, "mouse_dx": dx, "mouse_dy": dy}
    for frame, (keys, dx, dy) in enumerate([([], 0, 0), (["shift_l"], 0, 0), (["shift_l"], 300, -1), ([], 0, 0)])
]
DIFFERS, UNREAD = "supplier_table_differs", "telemetry_unreadable"


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (AS_BINNED, []),
        ([*AS_BINNED[::-1], AS_BINNED[0] | {"frame": 4}], []),
        ([row | {"mouse_dx": min(row["mouse_dx"], 200)} for row in AS_BINNED], [(DIFFERS, 2, 3)]),
        ([{"frame": frame, "keys": ["W"] * (frame == 1)} for frame in range(4)], [(DIFFERS, 1, 3)]),
        ([row | {"mouse_dy": float("nan")} for row in AS_BINNED], []),
        ([row | {"frame": row["frame"] - 10**12} for row in AS_BINNED], [(DIFFERS, None, None)]),
        (AS_BINNED * 2, [(DIFFERS, None, None)]),
        ([{"frame": 0, "pressed": "W"}], [(UNREAD, None, None)]),
        ([{"frame": 0.5, "mouse_dx": 1}], [(UNREAD, None, None)]),
        ([{"frame": 0, "keys": "W"}], [(UNREAD, None, None)]),
        ([{"tick": 0}], [(UNREAD, None, None)]),
        ("no Parquet", [(UNREAD, None, None)]),
        ("", [(UNREAD, None, None)]),
    ],
)
def test_the_suppliers_frame_table_is_compared_and_costs_only_a_warning(tmp_path, table, expected):
    (put if isinstance(table, str) else put_table)(tmp_path / "tables/frames.parquet", table)
    session = converted(engine(tmp_path, input=PLAYED))
    warned = [each for each in session.findings if each.severity != "info"]
    assert [(each.code, each.start_frame, each.end_frame) for each in warned] == expected
    assert all(each.severity == "warning" for each in warned)
    assert (session["keys"], session["mouse_dx"]) == ([[], ["LSHIFT"], ["LSHIFT"], []], [0, 0, 300, 0])


def test_telemetry_keeps_whatever_fields_it_has(tmp_path):
    session = converted(
        engine(
            tmp_path,
            events=[{"frame": 1, "kind": kind, "label": None, "arg_f": 0.5} for kind in ("jump", "fire", "jump")],
            annotation=[{"start_frame": 1, "end_frame": 3, "Label": "Exploring"}],
            inventory=[
                {"frame": 2, "item": {"id": 7}, "count": 1, "session_id": "theirs", "uid": 2**64 - 1},
                {},
                {"frame": 3, "count": 2.5, "is_new": True},
            ],
        )
    )
    assert session["event_kinds"] == [[], ["fire", "jump"], [], []]
    assert session.tables["game_events"]["arg_f"].to_pylist() == [0.5] * 3
    (annotation,) = session.tables["telemetry_annotation"].drop_columns("session_id").to_pylist()
    assert annotation == {"frame": 1, "start_frame": 1, "end_frame": 3, "label": "Exploring"}
    assert session.tables["telemetry_inventory"].drop_columns("session_id").to_pydict() == {
        "frame": [2, None, 3],
        "item": ['{"id":7}', None, None],
        "count": [1, None, 2.5],
        "source_session_id": ["theirs", None, None],
        "uid": [str(2**64 - 1), None, None],
        "is_new": [None, None, True],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("oops\n", "line 1: is not one JSON object"),
        ('{"frame": 1, "name": "jump"}\n', "has no value for 'kind'; the fields there are: frame, name"),
        ('{"frame": "soon", "kind": "jump"}\n', "not a whole number"),
        ('{"frame": 1.5, "kind": "jump"}\n', "not a whole number"),
        (json.dumps({f"f{n}": n for n in range(257)}), "more than 256 fields"),
    ],
    ids=["text", "no kind", "word", "fraction", "fields"],
)
def test_bad_telemetry_costs_only_its_own_table(tmp_path, text, cause):
    put(engine(tmp_path, 1, camera=[camera_row(0)]) / "telemetry/events.jsonl", text)
    session = converted(tmp_path)
    assert cause in session.message("telemetry_unreadable")
    assert (session["pos_x"], session["event_kinds"]) == ([0], [None])


@pytest.mark.parametrize(
    ("contract", "top_code", "max_valid_code", "has_scale"),
    [
        (CONTRACT, 1023, 1022, True),
        (CONTRACT | {"transform_constants": {"K": 4000}}, 1023, 1022, False),
        ({"depth_transform": "log_sentinel_v3", "transform_constants": {"max_valid_code10": 1020}}, 1020, 1020, False),
        (None, 1023, 1022, False),
    ],
)
def test_the_contract_gives_the_depth_encoding(tmp_path, contract, top_code, max_valid_code, has_scale):
    put(tmp_path / "depth/depth.hevc", b"")
    depth = found(engine(tmp_path, contract=contract)).recordings[0].depth
    assert (depth.k, depth.top_code, depth.max_valid_code, depth.has_scale) == (
        4000,
        top_code,
        max_valid_code,
        has_scale,
    )
    assert not has_scale or depth.far_m == 3000


@pytest.mark.parametrize("wrong", [{"depth_transform": 9}, {"near_plane_cm": 0}, {"near_plane_cm": 1e308}])
def test_a_contract_that_cannot_be_followed_is_unreadable(tmp_path, wrong):
    put(tmp_path / "depth/depth.hevc", b"")
    assert "decode_contract.json" in converted(engine(tmp_path, contract=CONTRACT | wrong)).message("unreadable")


@pytest.mark.parametrize(("near_cm", "has_scale"), [(3, True), (10, False)])
def test_depth_is_relative_where_its_log_gives_another_near_plane(tmp_path, near_cm, has_scale):
    rows = [{"depth_frame": k, "camera_frame": 0, "timestamp": k / 20, "near_plane_cm": near_cm} for k in range(3)]
    write_jsonl(tmp_path / "depth/depth_meta.jsonl", rows)
    session = audited(engine(tmp_path, contract=CONTRACT, depth_frames=3))
    assert session.tables["audits"]["depth_has_scale"].to_pylist() == [has_scale]
    assert (session.status, "count_off_by_one" in session.faults) == ("unverified", True)


def test_intrinsics_are_scaled_to_the_picture(tmp_path):
    lens = {"fx": 48, "fy": 60, "cx": 64, "cy": 48, "width": 128, "height": 96}
    audit = audited(engine(tmp_path, contract={"intrinsics": lens})).tables["audits"]
    np.testing.assert_allclose([audit[name][0].as_py() for name in ("fx", "fy", "cx", "cy")], [24, 30, 32, 24])


def test_a_redacted_text_is_a_warning_and_a_changed_video_an_error(tmp_path):
    engine(tmp_path, input=[{"frame": 0, "type": "window_focus", "focused": True, "title": "The Keep"}])
    edit(tmp_path / "telemetry/input.jsonl", "The Keep", "")
    session = audited(tmp_path)
    assert (session.status, "text_redacted" in session.faults) == ("unverified", True)
    put(tmp_path / "video/prehud.mp4", video(4, size=(48, 48)))
    session = audited(tmp_path)
    assert (session.status, "hash_mismatch" in session.faults) == ("withheld", True)


def test_a_manifest_that_came_without_its_files_is_withheld(tmp_path):
    (engine(tmp_path) / "video/prehud.mp4").unlink()
    session = audited(tmp_path)
    assert (session.status, session.message("file_missing")) == (
        "withheld",
        "video/prehud.mp4 is declared, and absent.",
    )


def test_a_releases_index_gives_titles_and_names_what_did_not_come(tmp_path):
    engine(tmp_path / "sessions/a", manifest={"game": None})
    engine(tmp_path / "sessions/renamed", manifest={"session_uuid": "b"})
    put(tmp_path / "sessions/lost/telemetry/world.json", "{}")
    titles = {"a": "Inferno", "b": "Other", "lost": "Citadel"}
    put_table(tmp_path / "metadata/sessions.parquet", [{"session_uuid": id_, "game": titles[id_]} for id_ in titles])
    assert {r.session_id: r.title for r in found(tmp_path).recordings} == titles
    assert found(tmp_path / "sessions/a").recordings[0].title == "Inferno"
    lost = audited(tmp_path, session_id="lost")
    assert (lost.status, lost.faults) == ("withheld", ["session_missing"])


@pytest.mark.parametrize("prefix", ["", "sessions/a/"])
def test_a_session_is_held_to_the_index_of_files(tmp_path, prefix):
    engine(tmp_path / "sessions/a", manifest={"files": {"video/prehud.mp4": {}}})
    sizes = {"video/prehud.mp4": 5, "video/normals.mp4": 9}
    rows = [{"session_uuid": "a", "path": prefix + path, "size_bytes": size} for path, size in sizes.items()]
    put_table(tmp_path / "metadata/files.parquet", rows)
    session = audited(tmp_path)
    assert "normals.mp4" in session.message("file_missing")
    assert "5 are declared" in session.message("hash_mismatch")


def test_an_unreadable_index_is_a_warning(tmp_path):
    engine(tmp_path / "sessions/a")
    put(tmp_path / "metadata/sessions.parquet", "not a table")
    assert "metadata/sessions.parquet" in converted(tmp_path).message("index_unreadable")
