import json

import pytest

from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import put, vpt, vpt_row


def test_the_name_gives_the_id_and_the_time(tmp_path):
    (recording,) = found(vpt(tmp_path, [vpt_row()], stem="cheeky-f153ac-20220419-121507")).recordings
    assert (recording.layout, recording.title) == ("vpt", "Minecraft")
    assert (recording.session_id, str(recording.recorded_at)) == (
        "cheeky-f153ac-20220419-121507",
        "2022-04-19 12:15:07",
    )


def test_keys_buttons_and_the_wheel_get_our_names(tmp_path):
    rows = [vpt_row(["w", "left.shift", "left"], buttons=[1, 2.0], dwheel=-1.0), vpt_row(new_keys=["e"], dx=3.5)]
    session = converted(vpt(tmp_path, rows))
    assert (session["keys"], session["keys_down"][1]) == ([["ARROWLEFT", "LSHIFT", "W"], []], ["E"])
    assert (session["buttons"][0], session["scroll"], session["mouse_dx"]) == (["MIDDLE", "RIGHT"], [-1, 0], [0, 3.5])


def test_a_null_device_is_null_and_releases_nothing(tmp_path):
    held = vpt_row(["w"], buttons=[1])
    session = converted(vpt(tmp_path, [held, held | {"keyboard": None}, held | {"mouse": None}, held]))
    assert (session["keys"], session["keys_down"]) == ([["W"], None, ["W"], ["W"]], [["W"], None, [], []])
    assert (session["buttons"], session["mouse_dx"]) == ([["RIGHT"], ["RIGHT"], None, ["RIGHT"]], [0, 0, None, 0])


@pytest.mark.parametrize(("first", "held"), [([0], [[], [], ["LEFT"], []]), ([], [["LEFT"]] * 3 + [[]])])
def test_the_attack_button_is_stuck_from_row_zero_until_its_next_press(tmp_path, first, held):
    rows = [vpt_row(buttons=[0], newButtons=new) for new in (first, [], [0])]
    assert converted(vpt(tmp_path, [*rows, vpt_row()]))["buttons"] == held


def test_the_view_points_where_minecraft_walks(tmp_path):
    # Yaw 0 faces +z, and yaw 90 faces −x.
    rows = [vpt_row(zpos=2.0, pitch=30.0), vpt_row(xpos=-1.0, yaw=90.0), vpt_row(yaw=-810.0)]
    session = converted(vpt(tmp_path, rows))
    assert (session["pos_x"], session["pos_y"], session["pos_z"]) == ([0, -1, 0], [-2, 0, 0], [64] * 3)
    assert (session["yaw_deg"], session["pitch_deg"]) == ([-90, -180, 0], [-30, 0, 0])
    assert session.facts["pose_is_metric"]


def test_the_hotbar_and_the_gui_are_game_state(tmp_path):
    session = converted(vpt(tmp_path, [vpt_row(), vpt_row(hotbar=3), vpt_row(hotbar=3, isGuiOpen=True)]))
    states = [tuple(json.loads(state).values()) for state in session["state"]]
    assert (states, len(session.tables["game_state"])) == ([(0, 0), (3, 0), (3, 1)], 4)


def test_a_video_with_one_frame_more_is_kept(tmp_path):
    session = audited(vpt(tmp_path, [vpt_row(dx=k) for k in range(3)], frames=4))
    assert (session.status, session["mouse_dx"]) == ("unverified", [0, 1, 2, None])


def test_typed_characters_may_be_in_any_code_page(tmp_path):
    log = vpt(tmp_path, [vpt_row(["w"])]) / "player-1.jsonl"
    put(log, log.read_bytes().replace(b'"chars":""', b'"chars":"\xe9"'))
    assert converted(tmp_path)["keys"] == [["W"]]


def test_a_log_with_none_of_the_fields_says_so(tmp_path):
    message = converted(vpt(tmp_path, [{"keyboard": {"held": ["w"]}}])).message("unreadable")
    assert "has no value for 'keyboard.keys'" in message
