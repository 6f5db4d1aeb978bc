import json

import pytest

from tests.layouts.stages import converted
from tests.layouts.writers import camera_row, clip, engine


def test_the_mask_has_the_bits_that_the_manifest_names(tmp_path):
    session = converted(clip(tmp_path, [{"keys": ["A", "F8"]}, {"keys": ["NUMPAD1"]}], frames=3))
    assert session["keys_mask"] == [1 + 2**63, 0, None]
    assert [session.facts["keys_mask_bits"][key] for key in ("A", "F8")] == [0, 63]


def test_game_state_is_carried_forward(tmp_path):
    records = [
        (1, "health", 1),
        (1, " health ", 0.75),
        (2, "zone", 'The "Pit"'),
        (3, "is_armed", True),
        (3, "health", None),
    ]
    session = converted(engine(tmp_path, 5, state=[{"frame": k, "field": f, "value": v} for k, f, v in records]))
    last = {"health": None, "is_armed": 1, "zone": 'The "Pit"'}
    states = [state and json.loads(state) for state in session["state"]]
    assert states == [None, {"health": 0.75}, {"health": 0.75, "zone": 'The "Pit"'}, last, last]
    assert session.tables["game_state"]["value"].to_pylist() == [1, 0.75, None, 1, None]


def test_a_repair_moves_each_stream_by_its_own_lag(tmp_path):
    moves = [{"frame": k, "type": "mouse_move", "dx": k + 1, "dy": 0} for k in range(4)]
    engine(tmp_path, input=moves, camera=[camera_row(k, px=100 * k) for k in range(4)])
    session = converted(tmp_path, shifts={"input": 2, "pose": -1})
    assert (session["mouse_dx"], session["keys"]) == ([3, 4, None, None], [[], [], None, None])
    assert (session["pos_x"], session["frame"]) == ([None, 0, 1, 2], [0, 1, 2, 3])
    events = session.tables["input_events"].to_pydict()
    assert (events["frame"], events["t_s"]) == ([None, None, 0, 1], pytest.approx([-0.1, -0.05, 0, 0.05]))
