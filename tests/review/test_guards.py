"""Who the app answers, and what it gives them."""

from urllib.parse import urlsplit

import psutil
import pytest

from tests.commands import gamerec
from tests.review.serving import App, stored

pytestmark = pytest.mark.slow
PATHS = ("", "sessions", "session?session=deep", "piece?session=deep&start=0", "assets/keys.js")


def test_it_listens_on_loopback_alone(app):
    port = urlsplit(app.address).port
    sockets = (each for child in psutil.Process().children() for each in child.net_connections())
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


def test_a_taken_port_is_named(app, curated):
    port = urlsplit(app.address).port
    assert "choose another --port" in gamerec("review", "--port", port, "--home", curated, status=2).err


@pytest.mark.parametrize("path", PATHS)
def test_nothing_is_served_without_the_token(app, path):
    root, token, _ = app.address.rsplit("/", 2)
    assert app.get(path).status_code == 200
    for wrong in ("", f"{token[:-1]}/", f"{token}0/", "é/"):
        answer = App(f"{root}/{wrong}").get(path)
        assert answer.status_code == 403 and token not in answer.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(app, curated, headers):
    change = {"session_id": "deep", "kind": "exclude", "content": app.content("deep")}
    assert app.post("labels", headers, add=[change]).status_code == 403
    assert {app.get(path, headers).status_code for path in PATHS} == {403}
    assert stored(curated, "deep") == []


def test_a_page_may_load_nothing_from_elsewhere_and_is_not_kept(app):
    headers = app.get("").headers
    assert "default-src 'none'; script-src 'self';" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_no_request_names_a_file(app, curated):
    for path in ("assets/..%2Fapp.py", "assets/session.html", "catalog.duckdb", "..%2Fgamerec.toml"):
        assert app.get(path).status_code == 404
    for name in ("../sessions/deep", "../../gamerec-home", str(curated.parent / "delivery/late/clip.mp4")):
        answer = app.get("piece", session=name, start=0)
        assert answer.status_code == 400 and "There is no session" in answer.text
    for where in (f"exists (from read_text('{curated / 'gamerec.toml'}'))", "true; drop table clips"):
        answer = app.get("search", where=where)
        assert answer.status_code == 400 and "is not a condition" in answer.text and "own words" not in answer.text


def test_a_file_that_took_a_videos_place_is_not_shown(app, curated):
    video, other = (curated.parent / "delivery" / name / "clip.mp4" for name in ("late", "expired"))
    assert all(app.get("piece", session="late", start=0).json()["pictures"])
    kept = video.rename(curated.parent / "aside.mp4")
    try:
        video.symlink_to(other)
        piece = app.get("piece", session="late", start=15).json()
    finally:
        kept.replace(video)
    assert not any(piece["pictures"]) and "has changed since the audit" in piece["noPicture"]


@pytest.mark.parametrize(
    "path",
    [
        "piece?session=deep&start=120",
        "piece?session=deep&start=-1",
        "piece?session=deep&start=x",
        "piece?session=cut&start=0",
        "lanes?session=deep",
        "frame?session=deep&seconds=nan",
        "frame?session=deep&seconds=5",
        "session?session=deep&start=120",
        "search?where=true&limit=0",
        "?show=nothing",
        "sessions?page=99999999999999999999",
    ],
)
def test_a_wrong_request_gets_a_sentence(app, path):
    answer = app.get(path)
    assert answer.status_code == 400 and 10 < len(answer.text) < 200


def test_a_wrong_change_stores_nothing(app, curated):
    assert "the session has 120 frames" in app.label("deep", "exclude", 100, 121).text
    assert "needs a text" in app.label("deep", "tag", 0, 9, value=" ").text
    assert "have changed" in app.label("deep", "exclude", 0, 9, content="of another revision").text
    assert "left, top, right, bottom" in app.post("rectangles", session_id="deep", add=[[0.5, 0, 0.5, 2]]).text
    assert stored(curated, "deep") == [] and app.get("rectangles", session="deep").json() == []
