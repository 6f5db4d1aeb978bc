"""A delivery with turned, trimmed, damaged and lying files, through to its card and its export."""

import json
import math

import numpy as np
import pytest

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.media.images import decode_image
from gamerec_platform.outputs.gate import LOOKING, Gate
from gamerec_platform.store.home import Home
from tests.commands import gamerec, query, verdicts
from tests.media.files import encode, hide_start, joined, spoil, store_turned
from tests.outputs.export.burned import burned, numbers_in
from tests.outputs.export.reading import manifest, samples
from tests.panning import panning
from tests.recorder import faults
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip, obs

FRAMES = 300


def edit_rows(path, change):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(row) + "\n" for row in change(rows)))


def record(folder):
    def session(name, title="Tiles", frames=FRAMES):
        capture = burned(name, title, len(list(folder.glob("*"))), frames)
        capture.position_m[:] = 0  # as the picture has it
        return capture

    turned = session("turned")
    store_turned(clip(folder, turned) / "clip.mp4", turned.rgb, 90)

    trimmed = session("trimmed", "TILES", FRAMES + 7)
    video = clip(folder, faults.reorder(trimmed, np.arange(7, FRAMES + 7), *faults.FIELDS)) / "clip.mp4"
    hide_start(encode(video, trimmed.rgb), 7)

    for name, frames in (("scratched", [95]), ("smeared", [20, 50, 80, 110, 140, 170])):
        capture = session(name, "Pok\u00e9mon" if name == "scratched" else "Poke\u0301mon")
        spoil(encode(clip(folder, capture) / "clip.mp4", capture.rgb, bf="0", sc_threshold="0"), *frames)

    resized = session("resized")
    (video := clip(folder, resized) / "clip.mp4").unlink()
    joined(video.with_suffix(".ts"), resized.rgb[:100], resized.rgb[100:].repeat(2, axis=1).repeat(2, axis=2))

    slipping = session("slipping", frames=600)
    slipping.mouse[240:330] = slipping.mouse[234:324].copy()
    clip(folder, slipping, crf=20)

    wild = engine(folder, session("wild"), crf=20)
    for log, field in (("camera", "px"), ("input", "dx"), ("state", "value")):
        edit_rows(
            wild / f"telemetry/{log}.jsonl",
            lambda rows, field=field: [
                row | {field: [1e308, -1e39, math.nan, math.inf][row["frame"] % 4]} if 40 <= row["frame"] < 44 else row
                for row in rows
            ],
        )
    declared = json.loads((wild / "session.json").read_text())
    (wild / "session.json").write_text(json.dumps(declared | {"files": {}}))

    pad = session("gamepad")
    pad.mouse[:], pad.keys = 0, [set()] * FRAMES
    pad.buttons = pad.taps = pad.keys
    engine(folder, pad, crf=20)

    def later(rows):
        return [
            row | {"session_offset_us": row["session_offset_us"] + 3e6 * (row["session_offset_us"] > 16e6)}
            for row in rows
        ]

    edit_rows(obs(folder, session("jumping", frames=600)) / "events.jsonl", later)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "delivery").mkdir()
    record(folder / "delivery")
    gamerec("run", folder / "delivery", "--home", folder / "home", "--no-embed", status=0)
    return folder / "home"


def export(home, out, *flags, form="webdataset"):
    gamerec("export", "--home", home, "--out", out, "--format", form, "--clip-seconds", 0.5, *flags, status=0)
    return out


@pytest.fixture(scope="module")
def clips(home, tmp_path_factory):
    return export(home, tmp_path_factory.mktemp("clips"))


def exported_frames(out, session_id):
    return [frame for sample in samples(out, session_id) for frame in sample.rows["frame"]]


def test_the_verdicts(home):
    uncertified = {name: verdict for name, verdict in verdicts(home).items() if verdict != "certified"}
    assert uncertified == {"smeared": "withheld", "gamepad": "unverified", "jumping": "unverified"}
    assert query(home, "select distinct width, height from sessions") == [(160, 90)]


def test_a_quick_audit_sees_the_same_video(home):
    reports = gamerec("audit", home.parent / "delivery", "--quick", "--json", status=1).json_lines()
    columns = "session_id, title, frames, width, sync_status = 'withheld'"
    assert query(home, f"select {columns} from sessions order by 1") == [
        (each["session_id"], each["title"], each["frames"], each["width"], each["sync_status"] == "withheld")
        for each in reports
    ]


def test_spellings_of_a_title_are_one_title(home):
    assert query(home, "select distinct title from sessions order by 1") == [("Pok\u00e9mon",), ("Tiles",)]
    assert {row["title"] for row in gamerec("status", "--home", home, "--json").json_lines()} == {
        "Pok\u00e9mon",
        "Tiles",
    }


@pytest.mark.parametrize(("name", "hidden"), [("turned", 0), ("trimmed", 7)])
def test_samples_and_clips_show_what_a_player_does(home, clips, name, hidden):
    images = Gate(Snapshot.live(Home.open(home))).images_for(LOOKING)(name)
    pictures = np.stack([decode_image(jpeg) for jpeg in images["rgb_jpeg"].to_pylist()])
    assert numbers_in(pictures) == [frame + hidden for frame in images["frame"].to_pylist()]
    shown = [number for sample in samples(clips, name) for number in numbers_in(sample.pictures)]
    assert shown == list(range(hidden, hidden + 285))


def test_damaged_frames_are_flagged_and_neither_sampled_nor_exported(home, clips):
    damaged = [(frame,) for frame in range(95, 105)]
    assert query(home, "select frame from frames where is_damaged order by 1") == damaged
    assert not query(home, "from samples join frames using (session_id, frame) where is_damaged")
    assert exported_frames(clips, "scratched") == [*range(90), *range(105, 285)]


@pytest.mark.parametrize("cause", ["another setting", "a quick audit"])
def test_samples_that_were_found_by_seeking_avoid_known_damage(tmp_path, cause):
    """A seek stops before the next keyframe, where a lost frame is first missed."""
    capture, home = burned("long", "Tiles", 1, frames=2100), tmp_path / "home"
    video = encode(clip(tmp_path / "in", capture) / "clip.mp4", capture.rgb, bf="0", sc_threshold="0")
    spoil(video, 457, 1112, 1637, is_lost=True)

    def run(*flags):
        gamerec("run", tmp_path / "in", "--home", home, "--no-embed", *flags, status=0)

    run(*["--quick"] * (cause == "a quick audit"))
    if cause == "another setting":
        (home / "gamerec.toml").write_text("samples.at_least = 300")
    run()
    assert query(home, "select count(*) from frames where is_damaged and frame in (459, 1115, 1640)") == [(3,)]
    assert query(home, "select distinct is_damaged from samples join frames using (session_id, frame)") == [(False,)]


def test_a_run_points_to_the_warnings_of_a_certified_session(tmp_path):
    capture = panning(frames=300)
    spoil(encode(clip(tmp_path / "in", capture) / "clip.mp4", capture.rgb, bf="0", sc_threshold="0"), 275)
    said = gamerec("run", tmp_path / "in", "--home", tmp_path / "home", "--no-embed", status=0).out
    assert "Certified with warnings: 1." in said


def test_an_export_finds_the_damage_that_a_quick_audit_did_not_look_for(tmp_path):
    capture = burned("long", "Tiles", 1, frames=2100)
    spoil(encode(clip(tmp_path / "in", capture) / "clip.mp4", capture.rgb, bf="0", sc_threshold="0"), 275, 1820, 1040)
    gamerec("run", tmp_path / "in", "--home", tmp_path / "home", "--no-embed", "--quick", status=0)
    assert query(tmp_path / "home", "from frames where is_damaged is null and frame in (275, 1820, 1040)")
    frames = exported_frames(export(tmp_path / "home", tmp_path / "out", "--include-unverified"), "long")
    assert len(frames) > 1900 and not {*frames} & {*range(275, 285), *range(1820, 1830), *range(1040, 1050)}


def test_a_change_of_size_is_named_and_no_clip_spans_it(home, clips):
    ((message,),) = query(home, "select message from findings where code = 'size_changes'")
    assert "from 160×90 to 320×180 at frame 100" in message
    assert exported_frames(clips, "resized") == [*range(90), *range(100, 295)]


def test_clips_keep_away_from_a_tolerated_slip_and_state_their_lags(home, clips):
    assert query(home, "select session_id, severity from findings where code = 'lag_slip'") == [("slipping", "warning")]
    frames = exported_frames(clips, "slipping")
    assert len(frames) > 350 and not {*frames} & {*range(240, 330)}
    assert samples(clips, "wild")[0].about["lag_frames"] == {"depth": 0, "pose": 0, "input": 0}


def test_input_that_the_picture_belies_is_null(home):
    known = "select has_input, max(frame) filter (mouse_dx is not null) from sessions join frames using (session_id)"
    assert query(home, f"{known} where session_id = 'gamepad' group by all") == [(False, None)]
    assert query(home, f"{known} where session_id = 'jumping' group by all")[0][1] in range(475, 485)


def test_dropped_presses_are_counted_and_unlisted_mouse_buttons_stay(tmp_path):
    meta = clip(tmp_path / "in", burned("keys", "Tiles", 1, frames=121), crf=20) / "clip.meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"bindings": {"W": "walk"}}))
    gamerec("run", tmp_path / "in", "--home", tmp_path / "home", "--no-embed", status=0)
    out = export(tmp_path / "home", tmp_path / "out", "--without", "unbound-keys")
    pressed = {
        name for each in samples(out) for row in each.rows["keys_down"] + each.rows["buttons_down"] for name in row
    }
    assert pressed == {"W", "LEFT"}
    assert manifest(out)["sessions"][0]["presses_dropped"] == len(range(1, 120, 7))
    assert manifest(out)["notes"][-1].startswith("17 presses of unbound keys")


def test_impossible_numbers_reach_neither_the_card_nor_an_export(home, tmp_path):
    gamerec("card", "--home", home, status=0)
    words = set((home / "cards/default/README.md").read_text("utf-8").split())
    assert not words & {"inf", "-inf", "nan"}
    out = export(home, tmp_path, "--include-unverified", form="lerobot")
    statistics = json.loads((out / "meta/stats.json").read_text(), parse_constant=pytest.fail)
    assert max(np.abs(statistics[name]["max"]).max() for name in ("action", "observation.state")) < 1000
