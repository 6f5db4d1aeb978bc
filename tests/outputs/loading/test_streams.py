"""Actions that mean the same in every session, and the other streams on the rows' clock."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest

from gamerec_platform import ClipDataset
from gamerec_platform.outputs.export.named_actions import NAMED_ACTIONS, shared_name
from tests.commands import gamerec, query
from tests.panning import DEGREES_A_COUNT, panning
from tests.recorder import media, screen_layouts
from tests.recorder.engine_layout import engine

pytestmark = pytest.mark.slow
EARLY, BEEP_FRAME = 3, 50
RICH, QUICK = panning("rich", "Tiles", seed=1), panning("quick", "Bricks", seed=2)
RICH.buttons[61].add("LEFT")  # The recorder logs a shot as an event.
MOUSE, W = map(ClipDataset.action_names.index, ("mouse_dx", "key.W"))
FORWARD, RELOAD = map(NAMED_ACTIONS.index, ("move_forward", "reload"))
STREAMS = ("--streams", "audio", "normals", "posthud", "events", "state")


def beep(seconds):
    """Silence, but for one frame."""
    samples, each = np.zeros((round(seconds * media.AUDIO_RATE), 2), np.int16), media.AUDIO_RATE // 30
    samples[BEEP_FRAME * each :][:each] = (
        9000 * np.sin(np.arange(each) / 8)[: max(len(samples) - BEEP_FRAME * each, 0), None]
    )
    return samples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    early = replace(
        QUICK, mouse=-4 * np.roll(QUICK.mouse, -EARLY, axis=0), keys=[*QUICK.keys[EARLY:], *[set()] * EARLY]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(media, "tone", beep)
        patch.setattr(screen_layouts, "tone", beep)
        engine(folder / "in", RICH, crf=20, everything=True)
        screen_layouts.segments(folder / "in", "parts", [(panning("parts.r0", "Slabs", seed=3, frames=390), 2, False)])
    engine(folder / "in", early, crf=20)
    (folder / "home").mkdir()
    (folder / "home/gamerec.toml").write_text('titles.Bricks.bindings.W = ["MoveForward"]')
    gamerec("run", folder / "in", "--home", folder / "home", "--no-embed", status=0)
    return folder


def exported(folder, out, *flags, **options):
    gamerec(
        "export", "--home", folder / "home", "--out", out, "--split", "1/0/0", "--clip-seconds", 1, *flags, status=0
    )
    items = list(ClipDataset(out, **options))
    return {
        name: [item for item in items if item["session_id"].startswith(name)] for name in ("rich", "quick", "parts")
    }


def test_a_row_leads_to_the_next_picture_in_degrees_whatever_the_mouse_counts(folder, tmp_path):
    gains = dict(query(folder / "home", "select session_id, deg_per_count_x from sessions"))
    assert gains["rich"] == pytest.approx(DEGREES_A_COUNT, rel=0.01)
    assert gains["quick"] == pytest.approx(-DEGREES_A_COUNT / 4, rel=0.01)
    # This one has no pose, and turns too little to show its lens.
    assert [gain for name, gain in gains.items() if name.startswith("parts")] == [None]
    assert query(folder / "home", "select count(deg_per_count_y) from sessions") == [(0,)]
    items = exported(folder, tmp_path / "aligned")
    for capture in (RICH, QUICK):
        for item in items[capture.name]:
            frames, known = slice(item["first_frame"], item["first_frame"] + 30), item["look_deg_mask"][:, 0].numpy()
            turns = DEGREES_A_COUNT * capture.mouse[frames, 0]
            np.testing.assert_allclose(item["look_deg"][known, 0], turns[known], 0.01)
            assert known.any() and not item["look_deg_mask"][:, 1].any()
            assert item["action"][:, W].tolist() == ["W" in keys for keys in capture.keys[frames]]
            assert item["caption"].startswith("The ")
    aligned = items["quick"][0]
    assert aligned["first_frame"] >= EARLY
    assert aligned["named_actions"][:, FORWARD].tolist() == aligned["action"][:, W].tolist()
    assert aligned["named_actions_mask"][0, [FORWARD, RELOAD]].tolist() == [True, False]

    played = exported(folder, tmp_path / "played", "--input-timing", "as-played")["quick"][0]
    assert played["action"][:, MOUSE].tolist() == (-4 * QUICK.mouse[played["first_frame"] + EARLY :][:30, 0]).tolist()


@pytest.mark.parametrize("flags", [(), ("--whole-stretches",)], ids=["clips", "stretches"])
def test_every_stream_is_on_the_rows_clock(folder, tmp_path, flags):
    items = exported(folder, tmp_path, *STREAMS, *flags, rows=10, step=2, stride=5)
    for name in ("rich", "parts"):
        item = next(item for item in items[name] if BEEP_FRAME - item["first_frame"] in range(20))
        assert item["audio"].shape == (10, 2, 3200) and item["audio_mask"].all()
        assert item["audio"].square().sum(dim=(1, 2)).argmax() == (BEEP_FRAME - item["first_frame"]) // 2
    later = next(item for item in items["parts"] if 300 + BEEP_FRAME - item["first_frame"] in range(20))
    assert later["audio"].square().sum(dim=(1, 2)).argmax() == (300 + BEEP_FRAME - later["first_frame"]) // 2

    rich, bare = items["rich"][3], items["quick"][0]
    for stream in ("normals", "posthud"):
        with av.open(folder / f"in/rich/video/{stream}.mp4") as video:
            source = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], float)
        shown = rich[stream][1].permute(1, 2, 0).numpy()
        assert np.abs(source - shown).mean(axis=(1, 2, 3)).argmin() == rich["first_frame"] + 2
        assert rich[f"{stream}_mask"].all() and not bare[f"{stream}_mask"].any()
    stored = query(folder / "home", "select state, event_kinds from frames where session_id = 'rich' order by frame")
    assert json.loads(rich["state"]) == [json.loads(state) for state, _ in stored[rich["first_frame"] :][:20:2]]
    for item in items["rich"]:
        kinds = [own for _, own in stored[item["first_frame"] :][:20]]
        assert json.loads(item["events"]) == [sorted({*a, *b}) for a, b in zip(kinds[::2], kinds[1::2], strict=True)]
    assert json.loads(later["state"]) == json.loads(later["events"]) == [None] * 10 and not bare["audio_mask"].any()


def test_a_stream_that_no_session_has_is_refused_with_those_there_are(folder, tmp_path):
    gamerec("release", "cut", "heard", "--where", "title = 'Slabs'", "--home", folder / "home", status=0)
    said = gamerec("export", "--release", "heard", *STREAMS[:3], "--out", tmp_path, "--home", folder / "home", status=2)
    assert "no session has normals; they have audio" in said.err


@pytest.mark.parametrize(
    "name", ["forward", "MoveForward", "move.forward", "MOVE_FORWARD", "+forward", "IA_MoveForward", "key.forward"]
)
def test_one_action_has_one_name(name):
    assert shared_name(name) == "move_forward"


def test_the_shared_names_are_their_own_and_a_games_own_action_has_none():
    assert list(map(shared_name, NAMED_ACTIONS)) == list(NAMED_ACTIONS)
    assert [shared_name(name) for name in ("keyring", "go_fishing", "backflip", "")] == [None] * 4
