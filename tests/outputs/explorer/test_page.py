import hashlib
import re

import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.explorer import page as thumbnails
from gamerec_platform.outputs.explorer.page import write_explorer
from tests.browser import browser_page as browser_page
from tests.simulated import NEW, OLD, images_of, simulate, table, title_name

pytestmark = pytest.mark.slow
MARKUP = "</script><img src=x onerror='throw 1'> & {{ 1 + 1 }}"
PAIR = f"from coverage_points where release = '{NEW}' and against = '{OLD}'"
COLOUR_OF = """image => image.decode().then(() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(image, 0, 0);
    return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
})"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    sources = simulate(tmp_path_factory.mktemp("sources"), titles=4, sessions=12, samples=400, seconds=5)
    for name in ("recordings", "title_contributions"):
        renamed = pc.replace_substring(sources[name]["title"], title_name(1), MARKUP)
        sources[name] = sources[name].set_column(sources[name].column_names.index("title"), "title", renamed)
    maps = sources["coverage_maps"].to_pylist()
    unmapped = {"release": OLD, "against": NEW, "points": 0, "reason": "too few <b>samples</b>"}
    return sources | {"coverage_maps": table("coverage_maps", [*maps, unmapped])}


@pytest.fixture(scope="module")
def db(sources, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "catalog.duckdb"
    build_catalog(path, sources, MotionSettings())
    return open_catalog(path)


@pytest.fixture
def show(db, sources, browser_page, tmp_path):
    def show(release=NEW, against=OLD):
        write_explorer(db, tmp_path / "explorer.html", release, against, images_of(sources), None)
        browser_page.goto((tmp_path / "explorer.html").as_uri())
        return browser_page

    return show


def point_at(page, db, order):
    """Moves the mouse to the first point in `order`, and returns its session and frame."""
    x0, x1, y0, y1 = db.sql(f"select min(map_x), max(map_x), min(map_y), max(map_y) {PAIR}").fetchall()[0]
    x, y, *sample = db.sql(f"select map_x, map_y, session_id, frame {PAIR} order by {order}").fetchall()[0]
    page.evaluate("new Promise(requestAnimationFrame)")
    box = page.locator("#map").bounding_box()
    scale = 0.92 * min(box["width"] / (x1 - x0), box["height"] / (y1 - y0))
    page.mouse.move(
        box["x"] + box["width"] / 2 + scale * (x - (x0 + x1) / 2),
        box["y"] + box["height"] / 2 - scale * (y - (y0 + y1) / 2),
    )
    return sample


def test_a_point_shows_its_frame_and_depth_without_any_network(show, db, browser_page):
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    page = show()
    session_id, frame = point_at(page, db, "map_x")

    expect(page.locator("#tip-place")).to_contain_text(f"{session_id}, frame {frame},")
    expect(page.locator("#tip-note")).to_be_empty()
    tint = list(hashlib.sha256(session_id.encode()).digest()[:3])
    assert page.locator("#rgb").evaluate(COLOUR_OF) == pytest.approx(tint, abs=6)
    assert page.locator("#depth").evaluate(COLOUR_OF) == pytest.approx([tint[0]] * 3, abs=6)
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_a_borrowed_picture_is_declared(show, db, monkeypatch):
    monkeypatch.setattr(thumbnails, "MOST_THUMBNAILS", 4)
    page = show()
    point_at(page, db, "map_y")
    expect(page.locator("#tip-note")).to_contain_text("Not this frame")


def test_filters_choose_the_points_and_scores_come_from_the_catalog(show, db):
    page = show()

    def shows(condition):
        (count,) = db.sql(f"select count(*) {PAIR} and {condition}").fetchall()[0]
        expect(page.locator("#count")).to_have_text(re.compile(f"^{count} of "))

    shows("true")
    page.select_option("#release", "against")
    shows("in_against")
    page.select_option("#release", "new")
    shows("not in_against")
    page.select_option("#release", "both")
    page.select_option("#terrain", label="desert")
    shows("terrain = 'desert'")
    row = page.locator("#titles tr", has_text=title_name(0))
    row.hover()
    shows(f"terrain = 'desert' and title = '{title_name(0)}'")
    row.get_by_role("checkbox").uncheck()
    shows(f"terrain = 'desert' and title != '{title_name(0)}'")

    scores = "select ratio, ratio_low, ratio_high from title_contributions where (release, title, modality) = (?, ?, ?)"
    expected = db.execute(scores, [NEW, title_name(0), "rgb"]).fetchall()[0]
    expect(row.locator("td").nth(2)).to_have_text("{:.2f} {:.2f} to {:.2f}".format(*expected))
    assert page.locator("#titles label").all_text_contents() == [MARKUP, *map(title_name, (0, 2, 3))]


def test_the_map_zooms_and_comes_back(show):
    page = show()

    def picture():
        return page.evaluate(
            "new Promise(requestAnimationFrame).then(() => document.querySelector('#map').toDataURL())"
        )

    whole = picture()
    page.locator("#map").dispatch_event("wheel", {"deltaY": -300})
    assert picture() != whole
    page.click("#reset")
    assert picture() == whole
    page.select_option("#map-kind", "scene")
    assert picture() != whole
    page.click("#reset")
    assert picture() == whole


def test_the_button_never_zooms_into_nothing(show):
    page = show()
    for _ in range(12):
        page.click("#zoom-in")
    drawn(page)
    page.locator("#map").press("n")
    expect(page.locator("#tip")).to_be_visible()


def test_without_a_map_the_page_says_why_and_keeps_the_scores(show):
    page = show(OLD, NEW)
    expect(page.locator("#reason")).to_have_text("There is no map: too few <b>samples</b>.")
    expect(page.locator("#titles tr")).to_have_count(4)
    expect(show(MARKUP, None).locator("#reason")).to_contain_text("no map was made")
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_an_anonymized_page_holds_no_real_name_and_is_the_same_twice(db, sources, tmp_path):
    anonymizer = Anonymizer.load(tmp_path / "key.json", db)
    for name in ("first", "second"):
        write_explorer(db, tmp_path / name, NEW, OLD, images_of(sources), anonymizer)
    page = (tmp_path / "first").read_text("utf-8")
    assert page == (tmp_path / "second").read_text("utf-8")
    assert re.findall(r'"name": "(.*?)"', page) == ["Game 1", "Game 2", "Game 3", "Game 4"]
    secrets = db.sql("select unnest([session_id, title, declared_title, source]) from sessions").fetchall()
    assert [secret for (secret,) in secrets if secret.lower() in page.lower()] == []


def drawn(page):
    return page.evaluate("new Promise(requestAnimationFrame).then(() => document.querySelector('#map').toDataURL())")


def test_the_keyboard_alone_moves_zooms_reads_and_resets(show):
    page = show()
    seen, everything = [drawn(page)], page.locator("#count").inner_text()
    for _ in range(5):
        page.keyboard.press("Tab")
    expect(page.locator("#map")).to_be_focused()
    for key in ("+", "ArrowLeft", "ArrowUp", "-"):
        page.keyboard.press(key)
        seen.append(drawn(page))
    assert len(set(seen)) == 5
    read = []
    for key in "nnp":
        page.keyboard.press(key)
        read.append(page.locator("#tip-place").inner_text())
    assert read[0] == read[2] != read[1]
    for key in ("Tab", "Tab", "Tab", "Space"):  # past the two zoom buttons, to the box of all titles
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text(re.compile("^0 of "))
    expect(page.locator("#tip")).to_be_hidden()
    page.select_option("#terrain", label="desert")
    page.locator("#reset").press("Enter")
    expect(page.locator("#count")).to_have_text(everything)
    assert drawn(page) == seen[0]


def test_touch_alone_pinches_drags_and_reads_on_a_phone(show, browser_page):
    browser_page.set_viewport_size({"width": 375, "height": 700})
    screen = browser_page.context.new_cdp_session(browser_page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page = show()

    def touch(*moves):
        for kind, fingers in zip(("touchStart", *["touchMove"] * len(moves)), moves, strict=False):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    whole = drawn(page)
    page.locator("#map").press("n")
    ring = page.locator("#ring").bounding_box()
    x, y = ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2
    touch([(x - 20, y), (x + 20, y)], [(x - 60, y), (x + 60, y)])
    assert (pinched := drawn(page)) != whole
    expect(page.locator("#tip")).to_be_hidden()
    touch([(x, y)], [(x + 30, y + 30)])
    assert drawn(page) not in (whole, pinched)
    touch([(x + 30, y + 30)])
    expect(page.locator("#tip-place")).to_contain_text("frame")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_after_going_back_the_controls_and_the_count_agree(show):
    page = show()
    everything = page.locator("#count").inner_text()
    page.select_option("#terrain", label="desert")
    page.goto("about:blank")
    page.go_back()
    assert (page.locator("#count").inner_text() == everything) == (page.locator("#terrain").input_value() == "-1")
