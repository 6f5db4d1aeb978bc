"""`gamerec inspect`, read in Chromium."""

import base64
import json
import os
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from gamerec_platform.media.images import decode_image
from tests.browser import browser_page as browser_page
from tests.commands import gamerec, query
from tests.outputs.inspection.corpus_pages import contradictions
from tests.recorder import faults
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip
from tests.recorder.stock import shrunk, take
from tests.steps.audit.homes import audit_into
from tests.steps.audit.repaired import repaired as repaired

pytestmark = pytest.mark.slow
MARKUP = "</script><img src=x onerror='throw 1'> & {{ 1 + 1 }}"


@pytest.fixture
def show(browser_page, tmp_path):
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))

    def show(home, session, *flags):
        gamerec("inspect", session, "--home", home, "--out", tmp_path / "page.html", *flags, status=0)
        browser_page.goto((tmp_path / "page.html").as_uri())
        return browser_page

    yield show
    assert {url for url in requests if not url.startswith("data:")} == {(tmp_path / "page.html").as_uri()}


@pytest.fixture(scope="module")
def odd_home(tmp_path_factory):
    """Sessions of two seconds: one with markup for every name, a cut video, cut depth, and one to be moved."""
    folder = tmp_path_factory.mktemp("odd")
    sources, c = folder / "sources", shrunk(faults.trim(take(), 0, 60))
    meta = clip(sources, replace(c, name="markup", title=MARKUP, keys=[{"W"}] * 60)) / "clip.meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"session_id": MARKUP, "bindings": {"W": MARKUP}}))
    os.truncate(clip(sources, replace(c, name="cut")) / "clip.mp4", 2000)
    os.truncate(engine(sources, replace(c, name="no-depth")) / "depth/depth.hevc", 0)
    clip(sources, replace(c, name="moved"))
    audit_into(folder / "home", sources)
    return folder / "home"


def shown(page, name):
    assert page.locator(name).evaluate("image => image.decode().then(() => image.naturalWidth)")
    return decode_image(base64.b64decode(page.locator(name).get_attribute("src").partition(",")[2]))


def nearest(image, candidates):
    """The frame of `candidates` that is most like this image."""
    ours = np.atleast_3d(image)[..., 0].ravel().astype(np.float32)
    theirs = candidates.reshape(len(candidates), -1).astype(np.float32)
    return int(np.argmax(theirs @ (ours - ours.mean()) / (theirs.std(axis=1) + 1e-6)))


def test_a_repaired_session_is_shown_as_delivered_and_scrubs_as_one(repaired, show):
    page = show(repaired.home, "lagging", "--at", "0:05.0")
    expect(page.locator("#status")).to_have_text("certified after repair")
    expect(page.locator("#verdict")).to_contain_text("depth is 6 frames (200 ms) late")
    expect(page.locator("[data-stream=depth] .repaired .mark").first).to_be_visible()
    expect(page.locator("[data-stream=input] .headline")).to_contain_text("9 frames (300 ms) early")
    on_time = shrunk(take())
    depths = np.log1p(on_time.depth_m.clip(0, 100))
    assert nearest(shown(page, "#picture"), on_time.rgb[..., 0]) == 150
    assert nearest(shown(page, "#depth"), depths) == 144
    page.check("#corrected")
    assert nearest(shown(page, "#depth"), depths) == 150
    assert shown(page, "#outline").any()
    page.uncheck("#outlined")
    expect(page.locator("#outline")).to_be_hidden()

    delivered, places = shrunk(take(input=-9)), set()
    for frame in (120, 185, 299):
        page.locator("#scrubber").fill(str(frame))
        expect(page.locator("#position")).to_contain_text(f"frame {frame} ")
        assert nearest(shown(page, "#picture"), delivered.rgb[..., 0]) == frame
        assert (
            float(page.locator(".curve", has_text="Mouse right").locator("output").inner_text())
            == delivered.mouse[frame, 0]
        )
        assert {*page.locator("[data-kind=Keys] .on bdi").all_inner_texts()} == delivered.keys[frame]
        places.add(page.locator("#camera").get_attribute("transform"))
    assert len(places) == 3
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#position")).to_contain_text("frame 298 ")
    page.locator("#track").click(position={"x": 1, "y": 10})
    expect(page.locator("#position")).to_have_text("frame 120 · 0:04.00")
    page.click("#play")
    expect(page.locator("#position")).not_to_contain_text("frame 120 ")


def test_a_withheld_session_opens_on_its_first_finding_and_says_what_is_absent(repaired, show):
    page = show(repaired.home, "drifts")
    ((message, start),) = query(repaired.home, "select message, start_frame from findings where code = 'lag_drift'")
    expect(page.locator("#status")).to_have_text("withheld")
    expect(page.locator("#verdict")).to_have_text(message)
    expect(page.locator("#position")).to_contain_text(f"frame {start} ")
    expect(page.locator("[data-stream=input] .headline")).to_contain_text("varies")
    expect(page.locator("[data-stream=input] .faulty .mark").first).to_be_visible()
    expect(page.locator("[data-stream=depth]")).to_contain_text("not in this recording")
    expect(page.locator("#absent")).to_have_text("There is no depth, and no pose.")
    assert "move_forward" in page.locator("[data-kind=Actions] bdi").all_inner_texts()
    page.keyboard.press("ArrowRight")
    page.locator("#findings a").first.click()
    expect(page.locator("#position")).to_contain_text(f"frame {start} ")


def test_users_text_stays_text_on_any_screen_and_files_that_do_not_open_are_named(odd_home, show):
    page = show(odd_home, MARKUP)
    for place in ("h1 bdi", "dd", "[data-kind=Actions] bdi"):
        expect(page.locator(place).first).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page = show(odd_home, "cut")
    expect(page.locator("#status")).to_have_text("unreadable")
    expect(page.locator("#verdict")).to_contain_text("clip.mp4")
    expect(page.locator("#no-video")).to_be_visible()

    page = show(odd_home, "no-depth")
    assert shown(page, "#picture").shape == (72, 128, 3)
    expect(page.locator("#depth")).to_be_hidden()
    expect(page.locator(".screen p").last).to_contain_text("depth.hevc")


def test_the_default_file_is_in_the_home_whatever_the_id(odd_home):
    out = gamerec("inspect", MARKUP, "--home", odd_home, status=0).out
    (page,) = (odd_home / "inspections").iterdir()
    assert str(page) in out
    assert str(odd_home.parent) not in page.read_text()


def test_a_changed_or_moved_source_is_named_and_the_rest_is_still_written(odd_home, tmp_path):
    video, page = odd_home.with_name("sources") / "moved/clip.mp4", tmp_path / "page.html"
    for change, fate in ((lambda: os.truncate(video, 3000), "has changed"), (video.unlink, "has been moved")):
        change()
        outcome = gamerec("inspect", "moved", "--home", odd_home, "--out", page, status=1)
        assert f"{video.parent}: clip.mp4 {fate}" in outcome.err
        assert f"clip.mp4 {fate}" in page.read_text()
        assert "Mouse right" in page.read_text()
        assert "data:image" not in page.read_text()


def test_wrong_calls_write_nothing(repaired, tmp_path):
    for arguments, named in (
        (["nobody"], "no session 'nobody'"),
        (["on-time", "--at=14.1"], "lasts 14.00 s"),
        *((["on-time", f"--at={at}"], "takes a time") for at in ("-1", "nan")),
        (["on-time", "--out", tmp_path], "--out"),
        (["on-time", "--out", repaired.sources / "on-time/session.json"], "--out"),
    ):
        call = "inspect", "--home", repaired.home, "--out", tmp_path / "page.html", *arguments
        assert named in gamerec(*call, status=2).err
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def twice_faulty(tmp_path_factory):
    """Depth that slips early on, and a pose that freezes later."""
    folder = tmp_path_factory.mktemp("twice")
    sound = shrunk(take())
    late, held = np.arange(len(sound.rgb)), np.arange(len(sound.rgb))
    late[30:150] -= 4
    held[240:390] = 240
    pose = {name: getattr(sound, name)[held] for name in ("position_m", "yaw_deg", "pitch_deg")}
    engine(folder / "sources", replace(sound, name="twice", depth_m=sound.depth_m[late], **pose))
    engine(folder / "sources", replace(shrunk(faults.trim(take(), 0, 60)), name="broken"))
    (folder / "sources/broken/telemetry/input.jsonl").write_bytes(b"\xff\x00 not a log")
    gamerec("run", folder / "sources", "--home", folder / "home", "--no-embed", status=0)
    return folder / "home"


def test_each_fault_is_marked_over_its_stretch_and_has_previews_of_its_ends(twice_faulty, show):
    page = show(twice_faulty, "twice")
    assert contradictions(page, twice_faulty, "twice") == []
    expect(page.locator("[data-stream=pose] .headline")).to_contain_text("frozen")
    reasons = [text.partition(", ")[2] for text in page.locator("nav button").all_inner_texts()]
    assert reasons[:4] == [f"where finding {n} {edge}" for n in (1, 2) for edge in ("begins", "ends")]
    for button in page.locator("nav button").all()[:4]:
        button.click()
        start, focus, last = (int(page.locator("#scrubber").get_attribute(name)) for name in ("min", "value", "max"))
        assert start < focus < last
        assert shown(page, "#picture").any()
        if focus < 200:
            expect(page.locator("label:has(#corrected)")).to_contain_text("+4")


def test_an_unread_log_is_not_called_absent(twice_faulty, show):
    expect(show(twice_faulty, "broken").locator("#absent")).to_have_text(
        "The pose and the input could not be read: see the findings."
    )


def test_on_a_phone_the_picture_and_its_controls_share_a_screen_and_survive_going_back(repaired, show):
    page = show(repaired.home, "on-time")
    page.set_viewport_size({"width": 375, "height": 600})
    picture, slider = (page.locator(name).bounding_box() for name in ("#picture", "#scrubber"))
    assert 0 < slider["y"] + slider["height"] - picture["y"] < 600
    page.locator("#scrubber").fill(start := page.locator("#scrubber").get_attribute("min"))
    for button in ("#ahead", "#ahead", "#back"):
        page.click(button)
    expect(page.locator("#position")).to_contain_text(f"frame {int(start) + 1} ")
    page.uncheck("#outlined")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#position")).to_contain_text(f"frame {page.locator('#scrubber').input_value()} ")
    assert page.locator("#outline").is_visible() == page.locator("#outlined").is_checked()


def test_geometry_shows_the_miss_beside_what_passes_and_no_clean_match_for_misplaced_depth(demo_home, show):
    page = show(demo_home, "wanderer-1")
    miss, allowed = (float(page.locator(name).inner_text()) for name in (".miss", ".allowed-miss"))
    assert 0 < miss < min(allowed, 1.5)
    assert not show(demo_home, "breach-mirrored").locator(".geometry").count()
