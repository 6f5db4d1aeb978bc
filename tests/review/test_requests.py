"""What the app's requests give and store."""

import re
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import TimeoutExpired

import numpy as np
import pytest

from gamerec_platform import ClipDataset
from gamerec_platform.store.home import Home
from tests.commands import gamerec
from tests.panning import panning
from tests.review.serving import picture_at, stored
from tests.safety.sessions import PIN, TYPED, exported, run, sound
from tests.servers import started

pytestmark = pytest.mark.slow


def queue(app, show="all"):
    """Each open item's kind, session and frames."""
    item = r'class="chip (\w+)".*?session\?session=(.*?)&amp;start=(\d+)&amp;end=(\d+)'
    return [(kind, name, int(a), int(b)) for kind, name, a, b in re.findall(item, app.get("", show=show).text, re.S)]


def test_the_queue_has_the_worst_first_and_loses_what_is_wholly_decided(app):
    kinds = [kind for kind, *_ in queue(app)]
    assert kinds == sorted(kinds, key=("fault", "warning", "unproved", "selection").index) and len(set(kinds)) == 4
    assert ("fault", "late", 0, 120) in queue(app)[:3]
    assert [item[2:] for item in queue(app, "selection:best")] == [(0, 60), (60, 120)]

    (item,) = (item for item in queue(app, "unproved") if item[1] == "still" and item[3] == 180)
    app.label("still", "tag", item[2], 180, value="seen")
    app.label("still", "accept", item[2], 170)
    assert item in queue(app)
    undo = app.label("still", "exclude", 170, 180).json()["undo"]
    assert item not in queue(app)
    app.post("labels", **undo)
    assert item in queue(app)


def test_a_seek_gives_the_very_frames_and_few_of_them(app):
    capture = panning("deep", "Tiles", seed=1)
    for start in (90, 7, 22, 110):
        piece = app.get("piece", session="deep", start=start, depth="outlines").json()
        frames = range(start, min(start + 15, 120))
        for frame, picture, depth in zip(frames, piece["pictures"], piece["depths"], strict=True):
            errors = np.abs(capture.rgb.astype(np.int16) - picture_at(picture)).mean(axis=(1, 2, 3))
            assert errors[frame] == errors.min() and picture_at(depth).any()
        assert [set(held) for held in piece["held"]] == capture.keys[start : frames.stop]
        assert np.array_equal(np.sign(piece["arrows"]), np.sign(capture.mouse[start : frames.stop]))


def test_a_late_depth_is_shown_as_delivered_or_without_its_lag(app):
    def depths(start, **options):
        return app.get("piece", session="lagging", start=start, depth="outlines", **options).json()["depths"]

    assert depths(30, without_lag=True) == depths(36) != depths(30)


def test_typed_text_and_expired_sessions_are_not_shown(app):
    for start in range(TYPED.start, TYPED.stop, 15):
        piece = app.get("piece", session="typed", start=start, depth="colours", with_excluded=True).json()
        assert not any([*piece["pictures"], *piece["depths"], *piece["held"]]) and "typed" in piece["noPicture"]
    assert all(app.get("piece", session="typed", start=0, depth="colours").json()["depths"])
    assert app.get("still", session="typed", start=TYPED.start + 20).json()["picture"] is None
    lanes = set(re.findall(r'<bdi title="(\w+)"', app.get("lanes", session="typed", start=0).json()["html"]))
    assert "W" in lanes and lanes.isdisjoint(PIN)

    piece = app.get("piece", session="expired", start=0, with_excluded=True).json()
    assert not any(piece["pictures"]) and "past delete_by" in piece["noPicture"]
    assert app.get("still", session="expired", start=0).json()["picture"] is None
    for where, has_pictures in (("session_id = 'expired'", False), ("'typing' in barred_for", False), ("true", True)):
        page = app.get("search", where=where).text
        assert 'class="tile"' in page and ("data:image/jpeg" in page) == has_pictures


def test_an_excluded_stretch_is_shown_only_on_request(app):
    app.label("deep", "exclude", 12, 14)
    piece = app.get("piece", session="deep", start=0).json()
    assert [frame for frame in range(15) if not piece["pictures"][frame]] == [12, 13]
    assert piece["held"][11:] == [["W"], [], [], ["W"]]
    assert all(app.get("piece", session="deep", start=0, with_excluded=True).json()["pictures"])


def test_a_drawn_rectangle_holds_for_the_title_in_later_outputs(app, curated, tmp_path):
    undo = app.post("rectangles", session_id="typed", add=[[0.5, 0.5, 1, 1]]).json()["undo"]
    try:
        run(curated, status=1)
        assert "deep" in exported(curated, tmp_path / "clips")
        clips = [item for item in ClipDataset(tmp_path / "clips", None) if item["session_id"] == "deep"]
        assert clips and all(item["pictures"][..., 20:, 34:].max() < 30 < item["pictures"].max() for item in clips)
        assert picture_at(app.get("still", session="deep", start=0).json()["picture"])[50:, 90:].max() < 10
        assert app.get("rectangles", session="still").json() == []
    finally:
        app.post("rectangles", **undo)
    assert Home.open(curated).session("deep").restrictions.blank == ()


def test_a_list_in_the_settings_is_changed_there_and_the_rest_is_kept(app, curated):
    (file := curated / "gamerec.toml").chmod(0o640)
    before, drawn = file.read_text(), [[0.5, 0.5, 0.5 + side / 10, 1] for side in range(1, 5)]
    with ThreadPoolExecutor(4) as tabs:
        answers = list(tabs.map(lambda sides: app.post("rectangles", session_id="late", add=[sides]), drawn))
    assert sorted(map(list, Home.open(curated).settings.titles["Bricks"].blank)) == [[0, 0, 0.25, 0.25], *drawn]
    assert file.read_text().partition("blank =")[0] == before.partition("blank =")[0]
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    for answer in answers:
        app.post("rectangles", **answer.json()["undo"])
    assert app.get("rectangles", session="late").json() == [[0, 0, 0.25, 0.25]]


def test_two_tabs_and_a_run_lose_nothing(app, curated, tmp_path):
    arrival = sound(tmp_path, "new", 8)
    command = [sys.executable, "-m", "gamerec_platform", "run", arrival, "--no-embed", "--home", curated]
    span = {"session_id": "deep", "content": app.content("deep"), "kind": "tag"}

    def tab(name):
        said = []
        while process.poll() is None or len(said) < 10:
            said.append(f"{name} {len(said)}")
            assert app.post("labels", add=[span | {"value": said[-1]}]).ok and app.get("").ok
            with suppress(TimeoutExpired):  # This leaves the run some of the machine.
                process.wait(0.5)
        return said

    with started(command, tmp_path / "run.log") as process, ThreadPoolExecutor(2) as tabs:
        said = [text for own in tabs.map(tab, "ab") for text in own]
    assert sorted(value for *_, value in stored(curated, "deep")) == sorted(said)
    assert all(app.get("piece", session="new", start=0).json()["pictures"])

    gamerec("remove", "new", "--home", curated, status=0)
    assert app.get("piece", session="new", start=0).status_code == 400
