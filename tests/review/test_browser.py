"""`gamerec review`, used in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Labels
from tests.browser import browser_page as browser_page
from tests.commands import gamerec, query
from tests.review.serving import MARKUP, reviewing, stored
from tests.safety.sessions import clips_in

PATIENCE_MS = 180_000  # It only ends a test that would hang.


@pytest.fixture
def page(browser_page):
    """Fails the test if a page asks for anything outside the app."""
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    yield browser_page
    expect.set_options(timeout=None)
    assert all(re.match(r"about:|data:|http://127\.0\.0\.1:\d+/\w{32}/", url) for url in requests)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def follow(page, key):
    with page.expect_navigation():
        press(page, key)


def enter(page, key, text):
    press(page, key)
    page.keyboard.insert_text(text)
    press(page, "Enter")


def is_at(page, frame):
    expect(page.locator("#screen")).to_have_attribute("data-frame", str(frame))


def has_said(page, text):
    expect(page.locator("#said")).to_contain_text(text)


def drag(page, selector, start, end):
    """Between two points, in shares of an element."""
    box = page.locator(selector).bounding_box()
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        act()


def exported_frames(home, out):
    flags = "--whole-stretches", "--size", "64x36", "--format", "webdataset"
    gamerec("export", *flags, "--home", home, "--out", out, status=0)
    clips = ((name, clip) for name, own in clips_in(out).items() for clip in own)
    return {(name, frame) for name, clip in clips for frame in range(clip["first_frame"], clip["end_frame"])}


def test_a_stretch_excluded_by_keyboard_outlasts_the_app_and_leaves_the_next_export(page, home, tmp_path):
    before = exported_frames(home, tmp_path / "before")
    with reviewing(home) as app:
        page.goto(app.address)
        expect(page.locator("#queue a")).to_contain_text(["late", "deep"])
        expect(page.locator("#queue a").first).to_be_focused()
        press(page, "j")
        follow(page, "Enter")
        expect(page.locator("h1")).to_have_text("deep certified")
        press(page, "Space")
        is_at(page, 119)
        expect(page.locator("#play")).to_have_text("Play")
        assert page.locator("#picture").evaluate("image => image.decode().then(() => image.naturalWidth)") == 160

        enter(page, "g", "0:01.5")
        is_at(page, 45)
        press(page, "ArrowRight", "i", "Shift+ArrowRight", "ArrowLeft", "o")
        enter(page, "c", "stuck in a wall")
        press(page, "x")
        has_said(page, "Excluded")
        expect(page.locator("#no-picture")).to_have_text("This stretch is excluded.")

    with reviewing(home) as again:
        assert again.address[-33:] != app.address[-33:]
        page.goto(f"{again.address}session?session=deep")
        expect(page.locator("#labels li")).to_have_text([re.compile(r"0:01.53 to 0:02.53exclude.*stuck in a wall")])
    excluded = {("deep", frame) for frame in range(46, 76)}
    assert excluded <= before and exported_frames(home, tmp_path / "after") == before - excluded


def test_the_queue_is_worked_through_and_undo_reaches_back_over_pages(page, app, curated):
    page.goto(f"{app.address}?show=selection:best")
    expect(page.locator("#queue a").first).to_be_focused()
    follow(page, "Enter")
    expect(page.locator("#why")).to_contain_text("Clip 1 of the selection best.")
    press(page, "a")
    follow(page, "n")
    expect(page.locator("#why")).to_contain_text("Clip 2 of the selection best.")
    press(page, "x")
    follow(page, "n")
    expect(page.locator("#done")).to_be_visible()
    assert stored(curated, "deep") == [("accept", 0, 60, ""), ("exclude", 60, 120, "")]
    assert {label.author for label in Home.open(curated).labels_of("deep")} == {"curator"}

    page.goto(f"{app.address}session?session=deep")
    expect(page.locator("#labels li")).to_have_count(2)
    press(page, "Delete", "u", "u")
    has_said(page, "Undone: Excluded")
    assert stored(curated, "deep") == [("accept", 0, 60, "")]
    press(page, "u", "u")
    has_said(page, "nothing to undo")
    assert stored(curated, "deep") == []


def test_a_withheld_session_is_marked_and_blanked_by_mouse_and_its_names_stay_text(page, app, curated):
    page.goto(app.address)
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP} withheld")
    expect(page.locator(".lane bdi", has_text=MARKUP)).to_be_visible()
    drag(page, "#mark-lane", (30.5 / 120, 0.5), (59.5 / 120, 0.5))
    is_at(page, 59)
    expect(page.locator("#held")).to_have_text("W")
    page.locator("#tag").fill(MARKUP)
    page.get_by_role("button", name="Tag").click()
    expect(page.locator("#labels .name")).to_have_text(f"tag: {MARKUP}")
    assert stored(curated, MARKUP) == [("tag", 30, 60, MARKUP)]

    page.locator("#draw").click()
    drag(page, "#screen", (0.5, 0.75), (1.02, 0.5))
    has_said(page, "Blanked")
    (rectangle,) = Home.open(curated).session(MARKUP).restrictions.blank
    assert rectangle == pytest.approx((0.5, 0.5, 1, 0.75), abs=0.005)
    page.locator("#undo").click()
    has_said(page, "Undone: Blanked")
    assert Home.open(curated).session(MARKUP).restrictions.blank == ()

    follow(page, "e")
    expect(page.locator("#sessions bdi", has_text=MARKUP)).to_have_count(2)
    page.get_by_role("link", name="cut").click()
    expect(page.locator(".trouble")).to_contain_text("nothing to play")


def test_labels_of_another_revision_are_marked_and_only_the_exclusion_counts(page, app, curated):
    app.label("deep", "exclude", 0, 9)
    app.label("deep", "accept", 20, 29)
    home = Home.open(curated)
    earlier = tuple(label.model_copy(update={"content": "earlier"}) for label in home.labels_of("deep"))
    home.labels.put("deep", Labels(session_id="deep", labels=earlier))
    page.goto(f"{app.address}session?session=deep")
    expect(page.locator("#labels li")).to_contain_text(["stale", "stale"])
    expect(page.locator("#label-lane i")).to_have_class(["exclude"])


def test_a_paused_player_asks_for_one_piece_and_a_refused_decision_is_not_shown(page, app):
    asked = []
    page.on("request", lambda request: asked.extend(re.findall(r"/piece\?.*?start=(\d+)", request.url)))
    page.goto(f"{app.address}session?session=typed&start=250&end=260")
    is_at(page, 250)
    enter(page, "t", "x" * 10_001)
    has_said(page, "which is the limit")
    expect(page.locator("#labels li")).to_have_count(0)
    assert asked == ["240"]


def test_what_a_condition_finds_is_labelled_together(page, app, curated):
    page.goto(f"{app.address}search")
    page.get_by_label("Where").fill("session_id = 'deep' or session_id = 'still' and start_frame = 0")
    follow(page, "Enter")
    expect(page.locator(".tile img")).to_have_count(3)
    expect(page.locator(".tile a").first).to_be_focused()
    press(page, "w", "j", "Space")
    enter(page, "t", MARKUP)
    expect(page.locator(".tile .chips")).to_have_text([f"tag: {MARKUP}", "", f"tag: {MARKUP}"])

    page.get_by_label("Where").fill(f"$${MARKUP}$$ in tags")
    follow(page, "Enter")
    expect(page.locator(".tile label bdi")).to_have_text(["deep", "still"])
    press(page, "u")
    has_said(page, "Undone: Tagged 2 clips")
    assert stored(curated, "deep") == stored(curated, "still") == []


def test_a_text_finds_the_clips_that_the_command_finds(page, demo_home, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home")
    with reviewing(home) as app:
        page.goto(f"{app.address}search?text=a+dark+corridor&limit=3")
        press(page, "w", "x")
        has_said(page, "Excluded 3 clips")
        page.goto("about:blank")
        assert app.interrupt() == 0
    nearest = gamerec("search", "a dark corridor", "--limit", 3, "--json", "--home", home, status=0).json_lines()
    excluded = query(home, "select clip_id from clips where 'excluded' in barred_for")
    assert {clip for (clip,) in excluded} == {hit["clip_id"] for hit in nearest}
