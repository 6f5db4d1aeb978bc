"""Chat that is drawn into real video is black in cards and publications, and counters and crosshairs are not."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from gamerec_platform import ClipDataset
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.steps.release.chat import frames
from gamerec_platform.steps.release.chat.reader import Reader, load_reader
from gamerec_platform.store.home import Home
from tests.commands import files_holding, gamerec, outputs, redone
from tests.panning import panning
from tests.recorder.screen_layouts import clip
from tests.safety.sessions import TYPED, materialize, run, settings, sound, typing
from tests.safety.test_every_picture import frames_of

SIZE = 320, 180
TALK = ["Ada: meet me at the bridge", "Brook: they hold the tower", "Cy: who has my spare key"]
CHAT, COUNTER, CROSSHAIR = np.s_[8:18, 6:130], np.s_[160:176, 4:130], np.s_[86:95, 156:165]
SHOWN = {frame: TALK[frame // 60 : frame // 60 + 2] for frame in range(180)}  # The last two seconds have none.


def drawn(capture, messages):
    font = ImageFont.load_default(12)
    for frame, pixels in enumerate(capture.rgb):
        draw = ImageDraw.Draw(image := Image.fromarray(pixels))
        texts = {(6, 6 + 15 * row): text for row, text in enumerate(messages.get(frame, ()))}
        for corner, text in (texts | {(6, 160): f"Health {100 - frame // 9} Armor {frame // 20}"}).items():
            draw.text(corner, text, "white", font, stroke_width=1, stroke_fill="black")
        for ends in ((154, 90, 166, 90), (160, 84, 160, 96)):
            draw.line(ends, "white", 2)
        pixels[:] = image
    return capture


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A home with a title that has chat and one that has no text, and its default publication."""
    folder = tmp_path_factory.mktemp("chat")
    clip(folder / "delivery", drawn(panning("talk", "Arena", 1, frames=240, size=SIZE), SHOWN), crf=20)
    sound(folder / "delivery", "quiet", 2)
    run(folder / "home", folder / "delivery")
    assert not (folder / "home/store/outputs/chat_places").exists()
    shutil.copytree(folder / "home", folder / "unread")
    publish(folder / "home", folder / "public")
    shutil.copytree(folder / "home", folder / "read")
    return folder


def restored(first, state):
    """A home in another place would build its catalog anew, so each test gets a fresh copy in the same one."""
    shutil.rmtree(first / "home")
    return shutil.copytree(first / state, first / "home")


def publish(home, out, *flags):
    flags = "--clip-seconds", 2, "--size", "320x180", *flags
    return gamerec("publish", *flags, "--home", home, "--out", out, status=0)


def pictures(folder, session_id="talk"):
    items = (item for item in ClipDataset(folder, None) if item["session_id"] == session_id)
    return np.concatenate([item["pictures"].permute(0, 2, 3, 1).numpy() for item in items])


def words_in(shown):
    return " ".join(line.text for each in shown for line in load_reader().lines_in(np.ascontiguousarray(each)))


def chat_of(folder):
    return {each["title"]: each for each in json.loads((folder / "manifest.json").read_text())["chat"]}


def card_of(home, *flags):
    gamerec("card", *flags, "--home", home, "--out", home.parent / "card", status=0)
    return (home.parent / "card/README.md").read_text("utf-8")


def test_a_publication_blanks_chat_and_keeps_the_counter_and_the_crosshair(first):
    shown = pictures(first / "public")
    assert shown[:, *CHAT].max() < 16 and (shown.max(axis=(0, 3)) < 16).mean() < 0.15
    for kept in (CROSSHAIR, COUNTER):
        assert shown[:, *kept].max(axis=(1, 2, 3)).min() > 200
    read = words_in(shown[::60])
    assert "Health" in read and not any(word in read for text in TALK for word in text.split() if len(word) > 3)

    assert pictures(first / "public", "quiet").max(axis=(0, 3)).min() > 16
    assert {title: len(each["rectangles"]) for title, each in chat_of(first / "public").items()} == {
        "Arena": 1,
        "Tiles": 0,
    }
    text = (first / "public/README.md").read_text("utf-8")
    assert "come and go are black in Arena" in text and "was found in Tiles" in text


def test_no_word_is_stored_and_an_export_keeps_the_whole_picture(first, tmp_path):
    assert files_holding(first / "read", "bridge") == []
    home = restored(first, "read")
    flags = "--format", "webdataset", "--clip-seconds", 2, "--size", "320x180"
    gamerec("export", *flags, "--home", home, "--out", tmp_path / "ours", status=0)
    assert "bridge" in words_in(pictures(tmp_path / "ours")[:1])


def test_a_card_blanks_chat_and_reads_nothing_again(first):
    home = restored(first, "read")
    gamerec("clean", "--home", home, status=0)
    before, text = outputs(home), card_of(home, "--anonymize")
    assert not redone(home, before)
    assert "come and go are black in Game" in text and "Arena" not in text
    read = words_in(frames_of(first / "card/figures/preview.webp")[::4])
    assert "Health" in read and not any(name in read for name in ("Ada", "Brook", "Cy:"))


def test_a_titles_own_blank_overrides_and_an_empty_one_only_while_it_is_given(first, tmp_path):
    home, out = restored(first, "read"), tmp_path / "public"
    publish(home, out, "--config", settings(tmp_path / "none.toml", "titles.Arena.blank = []"))
    assert "bridge" in words_in(pictures(out)[:1]) and chat_of(out)["Arena"]["has_own_blank"]
    assert "own choice of rectangles" in (out / "README.md").read_text("utf-8")
    publish(home, out)
    assert pictures(out)[:, *CHAT].max() < 16

    publish(home, out, "--config", settings(tmp_path / "own.toml", "titles.Arena.blank = [[0, 0.85, 0.5, 1]]"))
    assert "bridge" in words_in((shown := pictures(out))[:1]) and shown[:, *COUNTER].max() < 16


def test_samples_stand_in_for_a_video_only_while_it_is_gone(first, tmp_path):
    home = restored(first, "unread")
    away = (first / "delivery").rename(tmp_path / "away")
    try:
        text = card_of(home)
    finally:
        away.rename(first / "delivery")
    assert "come and go are black in Arena" in text and "The video is gone in Arena" in text
    assert "video is gone" not in publish(home, tmp_path / "public").err
    assert chat_of(tmp_path / "public") == chat_of(first / "public")


def test_a_freeze_pins_the_places_and_a_takedown_drops_them(first, tmp_path, monkeypatch):
    home = restored(first, "read")
    run(home, sound(tmp_path / "more", "more", 3))
    sizes, lines_in = [], Reader.lines_in
    monkeypatch.setattr(Reader, "lines_in", lambda self, rgb: sizes.append(rgb.shape[:2]) or lines_in(self, rgb))
    gamerec("release", "freeze", "default", "--home", home, status=0)
    assert set(sizes) == {(90, 160)}  # Only the title that has grown is read again.
    assert "chat_places/default" in Home.open(home).release("default").pins.outputs

    gamerec("remove", "talk", "--home", home, status=0)
    assert not [file for file in (home / "store/outputs/chat_places").rglob("*") if file.is_file()]
    assert "chat_places/default" not in Home.open(home).release("default").pins.outputs


def test_in_dagster_a_card_waits_for_the_places(first):
    result = materialize(restored(first, "unread"), "dataset_card", "default")
    assert "chat_places is not up to date" in result.get_step_failure_events()[0].step_failure_data.error.to_string()


def test_frames_around_typing_are_among_a_bounded_number(tmp_path, monkeypatch):
    clip(tmp_path / "delivery", typing("typist", 1), crf=20)
    sound(tmp_path / "delivery", "other", 2)
    run(tmp_path / "home", tmp_path / "delivery")
    monkeypatch.setattr(frames, "MOST_FRAMES", 5)
    other, typist = frames.chosen_frames(Snapshot.live(Home.open(tmp_path / "home")).members("default"), [False] * 2)
    assert len(other.frames) + len(typist.frames) == 5 and not other.is_near_typing.any()
    before, sent, later = typist.frames[typist.is_near_typing]
    assert TYPED.start - 30 < before < TYPED.start and TYPED.stop <= sent < TYPED.stop + 30 and later == sent + 30


def test_the_reader_is_loaded_late_and_with_telemetry_off():
    script = """
import os, sys
import gamerec_platform.cli.releasing
from gamerec_platform.steps.release.chat.step import load_reader
assert "rapidocr" not in sys.modules and "onnxruntime" not in sys.modules
load_reader()
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    given = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", script], env=given).returncode == 0
