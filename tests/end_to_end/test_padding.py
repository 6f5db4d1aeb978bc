"""A delivery that is mostly padding and copies, as its buyer meets it."""

import json
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from playwright.sync_api import expect

from gamerec_platform import ClipDataset
from gamerec_platform.outputs.report.page import FATES
from gamerec_platform.review.queue import open_queue
from gamerec_platform.store.home import Home
from tests.browser import browser_page  # noqa: F401
from tests.commands import gamerec, query
from tests.recorder import faults
from tests.recorder.screen_layouts import clip
from tests.recorder.stock import other_take, take

pytestmark = pytest.mark.slow
EVERY_STREAM = tuple(faults.FIELDS)
LENGTHS_S = {"cropped": 12, "loop": 12, "mirrored": 13, "stuck": 11}


def sessions():
    """Two copies of the stock take, and two sessions that begin with 4 s of their own."""
    mirrored, cropped = faults.trim(take("mirrored"), 30, 420), faults.trim(take("cropped"), 0, 360)
    yield replace(mirrored, rgb=mirrored.rgb[:, :, ::-1].copy(), mouse=mirrored.mouse * [-1, 1])
    yield replace(cropped, rgb=cropped.rgb[:, 8:-12, 24:-12].copy())
    yield replace(faults.reorder(other_take(), np.tile(np.arange(20, 140), 3), *EVERY_STREAM), name="loop")
    stuck = faults.reorder(other_take(), np.arange(240, 570).clip(max=360), *EVERY_STREAM)
    stuck.mouse[120:] = 0
    stuck.keys[120:], stuck.buttons[120:], stuck.taps[120:] = [{"W"}] * 210, [set()] * 210, [set()] * 210
    yield replace(stuck, name="stuck")


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("padding")
    clip(folder / "owned", take("original"), crf=24)
    for session in sessions():
        clip(folder / "april", session, crf=24)
    for name in ("owning", "both"):
        (folder / name).mkdir()
        (folder / name / "gamerec.toml").write_text("samples.at_least = 3\nclips.max_s = 3\n")
    gamerec("run", folder / "owned", "--home", folder / "owning", status=0)
    gamerec("run", folder / "owned", "--release", "v1", "--home", folder / "both", "--no-embed", status=0)
    gamerec("run", folder / "owned", folder / "april", "--home", folder / "both", "--no-embed", status=0)
    return folder


def test_a_brief_accepts_only_new_play(place):
    (brief := place / "brief.toml").write_text("min_hours = 0.01")
    *reports, decision = gamerec("audit", place / "april", "--require", brief, "--json", status=1).json_lines()
    assert {each["sync_status"] for each in reports} == {"certified"}
    seconds = {name: decision[f"{name}_hours"] * 3600 for name in ("accepted", "padding", "repeated", "proved")}
    assert seconds["padding"] == pytest.approx(8 + 7, abs=1)
    assert seconds["repeated"] == pytest.approx(11, abs=0.5)
    assert seconds["accepted"] == pytest.approx(sum(LENGTHS_S.values()) - seconds["padding"] - seconds["repeated"])
    assert 0 < seconds["proved"] <= seconds["accepted"]
    assert decision["decision"] == "reject"


def test_the_report_shows_what_the_home_has_beside_its_copies(place, tmp_path, browser_page):  # noqa: F811
    page = tmp_path / "report.html"
    flags = "--home", place / "owning", "--report", page, "--json"
    figures = gamerec("audit", place / "april", *flags, status=0).json_lines()[-1]
    total = figures["total"]
    assert total["repeated_hours"] * 3600 == pytest.approx(12 + 13, abs=0.5)
    assert sum(total[f"{fate}_hours"] for fate in FATES) == pytest.approx(total["delivered_hours"])
    kinds = {(row["session_id"], row["kind"]) for row in figures["padding"]}
    assert kinds == {("loop", "loop"), ("loop", "macro"), ("stuck", "stuck")}  # A loop's input repeats as well.
    offsets = {row["session_id"]: row["offset_s"] for row in figures["repeats"] if row["is_owned"]}
    assert offsets == pytest.approx({"cropped": 0, "mirrored": 1}, abs=0.04)
    assert figures["variety"]["vendi_after"] > figures["variety"]["vendi_before"] > 1
    assert figures["variety"]["delivery_samples"] == 2  # One from each of the two stretches of new play.

    browser_page.goto(page.as_uri())
    expect(browser_page.locator("#about")).to_have_text(f"april, audited on {date.today()}.")
    pair = browser_page.locator(".pair", has_text="mirrored repeats original, which the buyer already has")
    assert pair.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [256, 256]
    expect(browser_page.locator("#padding")).to_contain_text("A key is held, and the picture goes nowhere.")
    assert str(place) not in page.read_text()


def test_a_report_shows_no_picture_of_what_may_not_be_passed_on(place, tmp_path):
    home = shutil.copytree(place / "owning", tmp_path / "home")
    (home / "gamerec.toml").write_text(f'[deliveries.own]\npath = "{place / "owned"}"\nredistributable = false\n')
    flags = "--home", home, "--report", tmp_path / "report.html", "--no-embed"
    said = gamerec("audit", place / "april/mirrored", *flags, status=0).out
    assert "It repeats original of the home." in said
    assert "In all, 0.0 s is padding, and 13.0 s more is repeated." in said
    page = (tmp_path / "report.html").read_text()
    assert "No picture is given" in page and "data:image" not in page and "Vendi" not in page


def test_a_diff_adds_only_new_play(place):
    rows = gamerec("diff", "v1", "default", "--json", "--home", place / "both", status=0).json_lines()
    added_s = {row["session_id"]: row["added_hours"] * 3600 for row in rows}
    assert added_s == pytest.approx({"original": 0, "cropped": 0, "mirrored": 0, "loop": 4, "stuck": 4}, abs=1)
    assert "repeated" in gamerec("diff", "v1", "default", "--home", place / "both", status=0).out


def test_neither_is_picked_and_no_loop_is_exported_twice(place, tmp_path):
    home = shutil.copytree(place / "both", tmp_path / "home")
    gamerec("select", "all", "--home", home, status=0)
    picked = dict(query(home, "select session_id, max(end_frame) from selection_clips group by all"))
    assert picked.keys() <= {"original", "loop", "stuck"} and picked["original"] > 300
    assert max(picked["loop"], picked["stuck"]) <= 130
    assert query(home, "select distinct padding from clips where session_id = 'stuck' and start_s > 4.5") == [
        ("stuck",)
    ]

    gamerec("export", "--whole-stretches", "--split", "1/0/0", "--out", tmp_path / "out", "--home", home, status=0)
    looped = [item for item in ClipDataset(tmp_path / "out", rows=10) if item["session_id"] == "loop"]
    assert looped and max(item["first_frame"] for item in looped) <= 110
    assert json.loads((tmp_path / "out/manifest.json").read_text())["barred_s"]["duplicates"] > 20


def test_the_card_and_the_queue_name_them(place, tmp_path):
    home = shutil.copytree(place / "both", tmp_path / "home")
    with open_queue(Home.open(home)) as queue:
        items = [(item["session_id"], item["why"]) for item in queue.open_items("padding", 10, 0)]
    assert {name for name, _ in items} == LENGTHS_S.keys() and ("mirrored", "It repeats original.") in items
    gamerec("card", "--home", home, status=0)
    card = (home / "cards/default/README.md").read_text("utf-8")
    assert "adds no play, in loop (loop, macro), stuck (stuck)" in card
    assert "cropped of original" in card and "mirrored of original" in card
