"""One play with a gamepad, in every layout that can carry one; and on to the card, the page and the exports."""

import json
import tarfile
from fractions import Fraction

import numpy as np
import pyarrow.parquet as pq
import pytest

from gamerec_platform.model.schemas import PAD_AXES
from tests.commands import files_holding, gamerec, query
from tests.layouts import writers
from tests.layouts.stages import converted
from tests.panning import panning
from tests.recorder.media import write_jsonl, write_video
from tests.recorder.screen_layouts import clip

# The stick goes half up in the middle of frame 1, and A is held in frame 2.
PLAY = [
    (75, "gamepad_axis", {"axis": "LeftStickY", "value": 0.5, "button": None}),
    (110, "gamepad_down", {"button": "A", "axis": None, "value": None}),
    (160, "gamepad_up", {"button": "A", "axis": None, "value": None}),
]
ROWS = [
    dict.fromkeys(PAD_AXES, 0) | {"left_stick_y": up, "buttons": held}
    for up, held in ((0, []), (0.25, []), (0.5, ["Cross"]), (0.5, []))
]
MAPPING = """
[layouts.mine]
picture.path = "take.mp4"
[layouts.mine.input]
path = "pad.jsonl"
time = "ms"
ticks_per_s = 1000
type = "kind"
types = { moved = "pad_axis", pressed = "pad" }
key = "code"
value = "value"
stick_range = 32768
names = { 1 = "-LEFT_STICK_Y", 304 = "SOUTH" }
"""


def engine(folder):
    rows = [
        {"frame": ms // 50, "qpc": writers.QPC_START + ms * 10_000, "type": kind, **rest} for ms, kind, rest in PLAY
    ]
    clock = {"alignment": {"video0_qpc": writers.QPC_START, "qpc_frequency": writers.QPC_HZ}}
    writers.engine(folder, contract=clock, input=rows)


def csv(folder):
    header, *lines = (table := writers.csv_table(folder, [{}] * 4) / "frames.csv").read_text().splitlines()
    cells = [[*(row[axis] for axis in PAD_AXES), "|".join(row["buttons"])] for row in ROWS]
    rows = [
        [header, *(f"input_gamepad_{name}" for name in ROWS[0])],
        *([a, *b] for a, b in zip(lines, cells, strict=True)),
    ]
    writers.put(table, "".join(",".join(map(str, row)) + "\n" for row in rows))


def mapped(folder):
    writers.put(folder / "take.mp4", writers.video(4))
    events = [(75, "moved", 1, -16384), (110, "pressed", 304, True), (160, "pressed", 304, False)]
    write_jsonl(folder / "pad.jsonl", (dict(zip(("ms", "kind", "code", "value"), e, strict=True)) for e in events))


WRITERS = {
    "engine": engine,
    "segments": lambda folder: writers.segments(
        folder, writers.segment_tables(folder, [(ms / 50, kind, rest) for ms, kind, rest in PLAY], counts=(4,))
    ),
    "obs": lambda folder: writers.obs(folder, events=[writers.obs_event(ms, kind, **rest) for ms, kind, rest in PLAY]),
    "clip": lambda folder: writers.clip(folder, [{"gamepad": row} for row in ROWS]),
    "csv": csv,
    "owl": lambda folder: writers.owl(
        folder,
        [(75, "GAMEPAD_AXIS", [2, 0.5]), (110, "GAMEPAD_BUTTON", [1, True]), (160, "GAMEPAD_BUTTON", [1, False])],
    ),
    "mapped": mapped,
}
BINDINGS = '[titles.Keep]\nbindings = { SOUTH = "jump", LEFT_STICK_UP = "walk" }\n'


@pytest.mark.parametrize("layout", WRITERS)
def test_a_gamepad_is_binned_and_bound(tmp_path, layout):
    WRITERS[layout](tmp_path)
    read = converted(tmp_path, BINDINGS + MAPPING.replace("picture.path", 'title = "Keep"\npicture.path'))
    assert "input_unread" not in read.faults
    assert read["left_stick_y"] == pytest.approx([0, 0.25, 0.5, 0.5], abs=1e-4)
    assert read["pad_buttons"] == read["pad_buttons_down"] == [[], [], ["SOUTH"], []]
    assert read["actions"][2:] == [["jump", "walk"], ["walk"]]


def test_a_drivers_own_units_are_null_and_not_clipped(tmp_path):
    read = converted(writers.owl(tmp_path, [(ms, "GAMEPAD_AXIS", [2, 9000 + ms]) for ms in range(0, 200, 20)]))
    assert read["left_stick_y"] == [None] * 4 and "outside −1 to 1" in read.message("input_unread")


def played_with_a_stick(folder, late=0):
    """The game squares the stick's push to get its rate of turn."""
    play = panning(folder.name, seed=5, frames=160, fps=writers.FPS)
    pushes = np.sign(play.mouse[:, 0]) * np.sqrt(np.abs(play.mouse[:, 0]) / np.abs(play.mouse).max())
    events = [(50 * (k + late) + 0.01, "GAMEPAD_AXIS", [4, push]) for k, push in enumerate(pushes.tolist())]
    events += [(ms, "GAMEPAD_BUTTON", [1, is_down]) for ms, is_down in ((510, True), (520, False))]
    writers.owl(folder, sorted(events))
    write_video(folder / "recording.mp4", play.rgb, Fraction(writers.FPS), crf=20)
    return pushes


@pytest.mark.slow
def test_a_gamepad_is_audited_counted_drawn_and_exported(tmp_path):
    pushes, home = played_with_a_stick(tmp_path / "in/pad"), tmp_path / "home"
    played_with_a_stick(tmp_path / "in/late", late=5)
    clip(tmp_path / "in", panning("mouse", seed=2), crf=20)
    gamerec("run", tmp_path / "in", "--home", home, "--no-embed", status=0)
    assert query(home, "select session_id, sync_status, input_lag_frames from sessions order by 1") == [
        ("late", "withheld", 5),
        ("mouse", "certified", 0),
        ("pad", "certified", 0),
    ]
    gamerec("card", "--home", home, status=0)
    assert "| Played with a gamepad | 8" in (home / "cards/default/README.md").read_text("utf-8")
    gamerec("inspect", "pad", "--home", home, status=0)
    assert "Right stick right" in (home / "inspections/pad.html").read_text("utf-8")

    for format in ("webdataset", "lerobot"):
        flags = ("--format", format, "--fps", 10, "--clip-seconds", 2, "--out", tmp_path / "out" / format)
        gamerec("export", "--home", home, *flags, status=0)
    clips = {}
    for shard in (tmp_path / "out").rglob("*.tar"):
        with tarfile.open(shard) as tar:
            abouts = (json.load(tar.extractfile(member)) for member in tar if member.name.endswith(".json"))
            clips |= {(about["session_id"], about["first_frame"]): about["rows"] for about in abouts}
    assert clips["pad", 0]["right_stick_x"] == pytest.approx(pushes[:40].reshape(-1, 2).mean(axis=1), abs=0.01)
    assert clips["pad", 0]["pad_buttons_down"][4:7] == [[], ["SOUTH"], []]
    assert not {*PAD_AXES, "pad_buttons", "focal_scale"} & clips["mouse", 0].keys()
    names = json.loads((tmp_path / "out/lerobot/meta/info.json").read_text())["features"]["action"]["names"]
    data = pq.read_table(tmp_path / "out/lerobot/data")
    actions, is_known = (np.array(data[name].to_pylist(), float) for name in ("action", "action_mask"))
    assert actions[:, names.index("pad_pressed.SOUTH")].sum() == 1
    assert (is_known[:, names.index("right_stick_x")] == 0).sum() == 20  # the mouse's one clip
    assert files_holding(home, "machine-4711") + files_holding(tmp_path / "out", "machine-4711") == []


def pad_log(folder, layout, events):
    """Each event has a frame of its own: a button's name and whether it is down, or an axis's and its value."""
    kinds = {True: "gamepad_down", False: "gamepad_up"}
    rows = [
        {"type": kinds[value], "button": name}
        if isinstance(value, bool)
        else {"type": "gamepad_axis", "axis": name, "value": value}
        for name, value in events
    ]
    if layout == "engine":
        return converted(writers.engine(folder, input=[row | {"frame": k} for k, row in enumerate(rows)]))
    return converted(
        writers.obs(folder, events=[row | {"session_offset_us": 50_000 * k} for k, row in enumerate(rows)])
    )


@pytest.mark.parametrize("layout", ["engine", "obs"])
@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([("lefty", -1), ("righty", 0.5), ("leftx", 1)], {"left_stick_y": 1, "right_stick_y": -0.5, "left_stick_x": 1}),
        ([("SDL_CONTROLLER_AXIS_LEFTY", -1), ("dpup", True)], {"left_stick_y": 1, "pad_buttons": ["DPAD_UP"]}),
        ([("Gamepad_LeftY", 1), ("RightStickY", 1)], {"left_stick_y": 1, "right_stick_y": 1}),
        ([("lefttrigger", 0.5), ("south", True)], {"left_trigger": 0.5, "pad_buttons": ["SOUTH"]}),
        ([("LeftTrigger", True), ("South", True)], {"left_trigger": 0, "pad_buttons": ["LB", "SOUTH"]}),
        ([("LeftTrigger", True), ("A", True)], {"left_trigger": 1, "pad_buttons": ["SOUTH"]}),
        (
            [("RightTrigger", 1), ("RightTrigger2", 0.8), ("RightTrigger2", True)],
            {"right_trigger": 0.8, "pad_buttons": ["RB"]},
        ),
    ],
    ids=["SDL", "SDL's constants", "Unreal", "SDL's trigger", "gilrs's bumper", "Xbox's trigger", "gilrs's trigger"],
)
def test_each_librarys_names_keep_their_meaning(tmp_path, layout, events, expected):
    read = pad_log(tmp_path, layout, events)
    assert ({name: read[name][-1] for name in expected}, read.faults) == (expected, [])


def test_rows_of_gilrs_tell_the_bumper_from_the_trigger(tmp_path):
    held = [ROWS[0] | {"buttons": names} for names in (["LeftTrigger"], ["RightTrigger2"])]
    read = converted(writers.clip(tmp_path, [{"gamepad": row} for row in held]))
    assert (read["pad_buttons"], read["left_trigger"], read["right_trigger"]) == ([["LB"], []], [0, 0], [0, 1])
