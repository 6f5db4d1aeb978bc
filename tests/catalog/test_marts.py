"""One catalog of scripted sessions. Each `script_` function adds the cases for the tests that follow it."""

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import MotionSettings
from tests.catalog.scripted import FPS, Script


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("scripted"), Script()
    for add_cases in (script_depth, script_motion, script_releases, script_coop, script_coverage, script_telemetry):
        add_cases(script)
    build_catalog(folder / "catalog.duckdb", script.sources(folder), MotionSettings())
    with open_catalog(folder / "catalog.duckdb") as db:
        yield lambda sql, *parameters: db.execute(sql, parameters).fetchall()


DEPTHS = {
    "usual": ({"title": "Most"}, True),
    "usual too": ({"title": "Most"}, True),
    "odd one out": ({"title": "Most", "near_plane_cm": 5}, False),
    "no constant": ({"title": "Most", "depth_has_scale": False}, False),
    "declared relative": ({"title": "Most", "depth_declared_relative": True}, False),
    "tied": ({"title": "Tie"}, False),
    "tied too": ({"title": "Tie", "near_plane_cm": 5}, False),
    "frozen before the tie": ({"title": "Tie", "near_plane_cm": 7, "frozen_depth_is_metric": True}, True),
    "no depth": ({"title": "Most", "has_depth": False, "depth_has_scale": None, "near_plane_cm": None}, None),
}


def script_depth(script):
    for name, (facts, _) in DEPTHS.items():
        script.session(name, **{"has_depth": True, "depth_has_scale": True, "near_plane_cm": 10} | facts)
        script.add("samples", session_id=name, frame=[0], is_blank=False, depth_median=4.0)


@pytest.mark.parametrize("name", DEPTHS)
def test_depth_is_metric_by_the_rule_across_a_title(ask, name):
    is_metric = DEPTHS[name][1]
    query = "select depth_is_metric, depth_median_m from sessions join samples using (session_id) where session_id = ?"
    assert ask(query, name) == [(is_metric, 4.0 if is_metric else None)]


def test_samples_keep_their_rows_without_embeddings(ask):
    assert ask("select rgb_embedding, terrain from samples where session_id = 'usual'") == [(None, None)]


# Velocity in the world and rate of yaw, for a camera that starts out facing +y.
MOVES = {
    "still": ((0.1, 0.1), 10),
    "pan": ((0, 0), 20),
    "turn": ((0, 1), -30),
    "forward": ((0.1, 1), 0),
    "backward": ((0, -0.3), 0),
    "lateral": ((-2, 1), 0),
}


# A window's pose, for a camera that starts out facing +x, with its class and its description.
T_S = np.arange(30) / FPS
SWAY = np.sin(2 * np.pi * T_S / T_S[-1])
WAYS = {
    "aims": ({"yaw_deg": 40 * SWAY}, "still", "looks about on the spot"),
    "dodges": ({"pos_y": SWAY}, "still", "moves to and fro"),
    "runs and aims": ({"pos_x": 3 * T_S, "yaw_deg": 40 * SWAY}, "forward", "moves forward while looking about"),
    "strafes": ({"pos_y": 3 * T_S}, "lateral", "moves left"),
    "climbs": ({"pos_z": T_S}, "lateral", "moves up"),
    "spins": ({"yaw_deg": -360 * T_S / T_S[-1]}, "pan", "turns right on the spot"),
    "looks up": ({"pitch_deg": 20 * T_S}, "pan", "tilts up on the spot"),
    "laps": (
        {"pos_x": SWAY, "pos_y": -np.cos(2 * np.pi * T_S / T_S[-1]), "yaw_deg": 360 * T_S / T_S[-1]},
        "turn",
        "turns left while moving forward",
    ),
}


def script_motion(script):
    t_s = np.arange(35) / FPS
    level = {"pos_z": 0.0, "pitch_deg": 0.0, "roll_deg": 0.0}
    for name, ((x, y), rate) in MOVES.items():
        pose = level | {"pos_x": x * t_s, "pos_y": y * t_s, "yaw_deg": 90 + rate * t_s}
        script.session(name, 35, pose, ["moves"], title="Moves")
    # Mostly jitter, which a median speed would take for the usual pace.
    speeds = np.repeat([1, 1, 1, 1, 1, 20, 300, 300], 30)
    pose = level | {"pos_x": np.cumsum(speeds) / FPS, "pos_y": 0.0, "yaw_deg": 0.0}
    script.session("unscaled", len(speeds), pose, title="Units", pose_is_metric=False)
    for name, (pose, _, _) in WAYS.items():
        script.session(name, 30, level | {"pos_x": 0.0, "pos_y": 0.0, "yaw_deg": 0.0} | pose, title="Ways")
    script.session("measured earlier", title="Ways", pose_is_metric=True)
    earlier = {"speed": 2.0, "forward_speed": 0.0, "lateral_speed": 2.0, "angular_rate_dps": [5.0, 25.0]}
    script.add("motion_windows", session_id="measured earlier", start_frame=[0, 30], end_frame=[30, 60], **earlier)
    reference = {"trajectory": "t", "start_frame": [0, 90], "speed": 0.5, "angular_rate_dps": [5.0, 25.0]}
    for name, is_metric in (("scaled", True), ("unscaled", False)):
        script.add("reference_windows", reference=name, is_metric=is_metric, forward_speed=-0.5, **reference)


@pytest.mark.parametrize("name", MOVES)
def test_a_scripted_trajectory_gets_its_class(ask, name):
    velocity, rate = MOVES[name]
    found = ask("select motion_class, speed_mps, angular_rate_dps from motion_windows where session_id = ?", name)
    assert found == [(name, approx(np.hypot(*velocity)), approx(abs(rate)))]


@pytest.mark.parametrize("name", WAYS)
def test_the_class_and_the_words_say_where_the_camera_went(ask, name):
    assert ask("select motion_class, description from motion_windows where session_id = ?", name) == [WAYS[name][1:]]


def test_a_window_without_a_net_turn_keeps_the_class_that_it_had(ask):
    found = ask("select motion_class, description from motion_windows where session_id = 'measured earlier'")
    assert found == [("lateral", "moves sideways"), ("turn", "turns while moving sideways")]


def test_an_even_mix_has_six_effective_classes(ask):
    found = ask("select effective_classes, pan_share, motion_windows from title_stats where title = 'Moves'")
    assert found == [(6, approx(1 / 6), 6)]


def test_without_a_scale_moving_is_a_share_of_the_usual_speed(ask):
    found = ask("select motion_class, speed_mps from motion_windows where session_id = 'unscaled'")
    assert found == [("still", None)] * 6 + [("forward", None)] * 2


def test_references_get_the_same_classes_where_they_have_a_scale(ask):
    assert ask("select motion_class, speed_mps from reference_windows") == [
        *[("backward", 0.5), ("turn", 0.5)],
        *[(None, None)] * 2,
    ]
    bins = ask("select bin_low, bin_high, share from motion_histograms where name = 'scaled' and measure = 'speed_mps'")
    assert bins == [approx((10 ** (-2 / 6), 10 ** (-1 / 6), 1))]


def script_releases(script):
    nothing = [[]] * 10
    played = {
        "keys": [["W"], ["W"], ["TAB", "W"], *nothing[3:]],
        "keys_down": [["W"], [], ["TAB"], [], [], ["W"], *nothing[6:]],  # the second W is a tap
        "keys_up": [[], [], [], ["TAB", "W"], [], ["W"], *nothing[6:]],
        "buttons": [*nothing[1:], ["LEFT"]],
        "buttons_down": [*nothing[1:], ["LEFT"]],
        "actions": [["forward"]] * 3 + nothing[4:] + [["attack"]],
        "mouse_dx": [0.0] * 7 + [-3.0, 0.0, 0.0],
        "is_duplicate": [True] + [False] * 9,
    }
    script.session("played", 10, played, ["A", "B"], batch="one", supplier_session_id="sitting", run_stop_reason="done")
    script.add("key_bindings", session_id="played", key=["W", "LEFT"], action=["forward", "attack"])
    script.add("game_events", session_id="played", frame=[1, 2], kind="jump")
    script.session("silent", 30, None, ["B"], batch="one", supplier_session_id="sitting", sync_status="unverified")
    script.session("mended", 20, None, ["B"], title="Tundra", repaired=True, has_depth=True, depth_shift_frames=-2)
    script.add("game_state", session_id="mended", frame=[0], field="health", value=1.0)
    script.session("retired", 40, None, ["A"], title="Atoll")
    script.session("late", 50, None, ["B"], sync_status="withheld", has_depth=True, depth_lag_frames=5)
    script.add("release_members", release="B", session_id=["on its way"])
    script.add("releases", release=["A", "B", "moves", "empty"])


def test_time_is_totalled_by_key_and_by_action(ask):
    assert ask("select device, key, held_s, presses from title_keys where release = 'B'") == [
        ("keyboard", "TAB", 0.1, 1),
        ("keyboard", "W", 0.3, 2),
        ("mouse", "LEFT", 0.1, 1),
    ]
    actions = ask("select action, held_s, share from title_actions where release = 'B'")
    assert actions == [("attack", 0.1, 0.1), ("forward", 0.3, 0.3)]
    assert ask("select key from unbound_keys where release = 'B'") == [("TAB",)]


def test_shares_leave_out_the_sessions_that_lack_the_stream(ask):
    query = "select active_input_share, input_coverage, events_per_hour from title_stats where release = 'B'"
    assert ask(query) == [approx((0.7, 0.25, 7200)), (None, 0, None)]


def test_repaired_hours_are_totalled_apart(ask):
    query = "select sessions, hours, certified_hours, repaired_hours, unverified_hours from release_stats"
    assert ask(f"{query} where release = 'B'") == [approx((3, 6 / 3600, 1 / 3600, 2 / 3600, 3 / 3600))]
    assert ask(f"{query} where release = 'empty'") == [(0, 0, 0, 0, 0)]
    assert ask("from repairs") == [("mended", "Tundra", "depth", -2, -200, "lag", None, None, None)]


def test_a_withheld_session_appears_only_as_an_exclusion(ask):
    assert ask("select session_id, codes, reason from release_exclusions") == [("late", ["lag"], "depth is late")]
    assert ask("select excluded_sessions, waiting_sessions from release_stats where release = 'B'") == [(1, 1)]
    assert ask("select lag_frames, is_kept from release_lags where release = 'B' and stream = 'depth'") == [
        (5, False),
        (None, True),
    ]
    for name in ("files", "frames", "release_sessions", "session_stats"):
        assert not ask(f"from {name} where session_id = 'late'")


def test_what_is_new(ask):
    pair = "where release = 'B' and against = 'A'"
    assert ask(f"select kind, name, change from release_changes {pair}") == [
        ("state_field", "health", "new"),
        ("stream", "depth", "new"),
        ("stream", "state", "new"),
        ("title", "Atoll", "dropped"),
        ("title", "Tundra", "new"),
    ]
    found = ask(f"select * exclude (release, against) from release_comparisons {pair}")
    assert found == [approx((2, 5 / 3600, 1, 1, 4 / 3600))]


def test_batches_count_runs_apart_from_the_suppliers_sessions(ask):
    found = ask("select batch, supplier_sessions, sessions, duplicate_share from batch_stats where release = 'B'")
    assert found == [("one", 1, 2, 1 / 40), (None, 1, 1, 0)]
    assert ask("select item, amount from batch_mixes where release = 'B' and batch = 'one' and rank = 1") == [
        ("jump", 2),
        ("W", 2),
        ("done", 1),
        ("video", 2000),
    ]


# The first player stands at the origin. The picture spans 90° across and 53° up and down.
# Each row: its yaw, pitch and roll, where the partner stands, and whether the partner is in view.
SIGHTS = [
    ((0, 0, 0), (4, 3, 0), True),
    ((0, 0, 0), (3, 4, 0), False),
    ((0, 0, 0), (-5, 0, 0), False),
    ((90, 0, 0), (3, 4, 0), True),
    ((0, 0, 0), (4, 0, 3), False),
    ((0, 30, 0), (4, 0, 3), True),
    ((0, 0, 45), (7, -4, -4), True),
    ((0, 0, -45), (7, -4, -4), False),
]


def script_coop(script):
    """The partner's recording starts 0.23 s later, so its frame 0 is nearest to the first player's frame 2."""
    camera = {"title": "Co-op", "fx": 100, "fy": 100, "cx": 100, "cy": 50}
    angles = np.array([(0, 0, 0)] * 2 + [sight[0] for sight in SIGHTS] + [(0, 0, 0)] * 2)
    still = dict.fromkeys(("pos_x", "pos_y", "pos_z"), 0.0)
    script.session("host", 12, still | dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), angles.T, strict=True)), **camera)
    places = dict(zip(still, np.array([sight[1] for sight in SIGHTS]).T, strict=True))
    script.session("guest", 8, places | {"yaw_deg": 0.0, "pitch_deg": 0.0}, **camera)
    script.add("coop_pairs", session_id="host", partner_id=["guest", "late", "silent"], offset_ms=230.0)


def test_coop_players_meet_on_the_shared_clock(ask):
    found = ask(
        """select frame, partner_frame, distance, sees_partner, seen_by_partner
           from coop_frames where partner_id = 'guest' order by frame"""
    )
    assert found == [
        (index + 2, index, approx(np.linalg.norm(place)), in_view, place == (-5, 0, 0))
        for index, (_, place, in_view) in enumerate(SIGHTS)
    ]
    assert ask("select partner_id, frames, mean_distance, sees_partner_share from coop_stats") == [
        ("guest", 8, 6, 0.5),
        ("silent", 10, None, None),
    ]


def script_coverage(script):
    script.add("terrain_prompts", terrain=["snow", "cave", "city"], embedding=[[1, 0], [0, 1], [-1, 0]])
    looks = [[1, 0], [0.8, 0.6], [0.5, 0.5], [-1, 0]]
    script.add("samples", session_id="played", frame=[0, 1, 2, 3], is_blank=[False, False, False, True])
    script.add("embeddings", session_id="played", frame=[0, 1, 2, 3], rgb_embedding=looks)
    cells = {"grid": 8, "is_main_grid": True, "release": "B", "cell_x": [0, 1, 2, 7], "cell_y": [0, 1, 2, 7]}
    script.add("coverage_cells", **cells, against="A", share=[0.25, 0.75, 0, 0], against_share=[0, 0.5, 0.3, 0.2])
    script.add("coverage_cells", **cells, share=0.25)
    others = {"other_title": ["Tundra", "Moves", "Atoll"], "similarity": [0.9, 0.9, 0.5]}
    script.add("title_similarities", release="B", title="Quarry", **others)


def test_terrain_is_the_nearest_prompt_and_ties_go_by_the_alphabet(ask):
    assert ask("select terrain from samples where session_id = 'played'") == [("snow",), ("snow",), ("cave",), (None,)]
    assert ask("select terrain, samples, is_thin from release_terrains where release = 'B'") == [
        ("cave", 1, False),
        ("city", 0, True),
        ("snow", 2, False),
    ]
    assert ask("select covered_by from title_covers") == [("Moves",)]


def test_coverage_counts_cells_and_their_overlap(ask):
    assert ask("select * exclude (release, grid, is_main_grid, has_too_few_samples) from coverage_stats") == [
        ("A", 2, 3, 1, 2, 1, 0.5),
        (None, 4, None, None, None, None, None),
    ]


def script_telemetry(script):
    script.session("plain", metadata='{"map": "a"}')
    script.session("garbled", metadata='{"map": "\\ud800"}')
    for session_id, fields in (("played", {"item": [7], 'it"s': [True]}), ("silent", {"item": ["axe"]})):
        script.parts["telemetry_loot"].append(pa.table({"session_id": [session_id], "frame": [0], **fields}))


def test_telemetry_files_are_united_by_column_name(ask):
    assert ask("from telemetry_loot order by all") == [("played", 0, "7", True), ("silent", 0, "axe", None)]


def test_one_sessions_garbled_metadata_does_not_stop_the_build(ask):
    found = ask("select metadata ->> 'map', metadata ->> '$' from sessions where metadata is not null")
    assert found == [(None, '{"map": "\\ud800"}'), ("a", '{"map":"a"}')]


def test_every_table_view_and_column_has_a_comment(ask):
    for kind in ("table", "view", "column"):
        assert not ask(f"from duckdb_{kind}s() where not internal and coalesce(comment, '') = ''")
