"""Every command that writes pictures, over a home in which each thing that is barred has a colour of its own."""

import io
import re
from base64 import b64decode
from datetime import date, timedelta

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from rerun.chunk import RrdReader

from gamerec_platform import ClipDataset
from gamerec_platform.cli.main import COMMANDS
from tests.chat_server import chat_server, pictures_in
from tests.commands import gamerec, query, verdicts
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.review.serving import picture_at, reviewing
from tests.safety.sessions import PIN, SMALL, TYPED, settings, typing

COLOURS = {
    "barred": (255, 0, 0),
    "expired": (0, 0, 255),
    "blanked": (0, 255, 0),
    "typed": (255, 0, 255),
    "free": (255, 255, 0),  # This one may leave, which shows that a colour would be found.
}
PATCH = np.s_[8:38, 8:68]
SETTINGS = f"""
clips.max_s = 2
titles.Blanked.blank = [[0, 0, 0.5, 0.5]]
deliveries.barred = {{path = "../delivery/barred", redistributable = false}}
deliveries.expired = {{path = "../delivery/expired", delete_by = {date.today() - timedelta(29)}}}
"""
FOR_OUR_OWN_USE, FOR_ANYONE = {"free", "barred"}, {"free"}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for seed, (name, colour) in enumerate(COLOURS.items()):
        capture = typing(name, seed, "Typed") if name == "typed" else panning(name, name.title(), seed)
        capture.rgb[TYPED if name == "typed" else slice(None), *PATCH] = colour
        engine(folder / "delivery", capture, crf=20)
    settings(folder / "home/gamerec.toml", SETTINGS)
    gamerec("run", folder / "delivery", "--home", folder / "home", status=0)
    assert set(verdicts(folder / "home").values()) == {"certified"}
    gamerec("release", "cut", "public", "--where", "session_id != 'barred'", "--home", folder / "home", status=0)
    return folder


def colours_in(pictures):
    found = set()
    for pixels in pictures:
        near = np.abs(np.asarray(pixels, int)[..., None, :] - list(COLOURS.values())).max(axis=-1) < 70
        found |= {name for name, count in zip(COLOURS, near.sum(axis=(0, 1)), strict=True) if count > 20}
    return found


def frames_of(image):
    return [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(image))]


def in_page(path):
    files = re.findall(r'(?:image/webp;base64,|image/jpeg;base64,|"(?=/9j/))([\w+/=]+)', path.read_text("utf-8"))
    return [frame for file in files for frame in frames_of(io.BytesIO(b64decode(file)))]


def in_clips(folder):
    return [picture for item in ClipDataset(folder, None) for picture in item["pictures"].permute(0, 2, 3, 1).numpy()]


def in_recording(path):
    pictures = []
    for row in (row for chunk in RrdReader(path).stream() for row in chunk.to_record_batch().to_pylist()):
        for video in row.get("AssetVideo:blob") or ():
            with av.open(io.BytesIO(bytes(video)), options={"ignore_editlist": "1"}) as file:
                pictures += [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
        if packed := row.get("Points3D:colors"):
            pictures.append(np.array(packed, ">u4").view(np.uint8).reshape(1, -1, 4)[..., :3])
    return pictures


def card(place, call, out):
    call("card", "--out", out)
    # Below the pictures the preview draws normals, which have every colour.
    pictures = [mosaic[: len(mosaic) // 3] for mosaic in frames_of(out / "figures/preview.webp")]
    return FOR_ANYONE, [*pictures, *in_page(out / "explorer.html")]


def export(place, call, out):
    for format in ("webdataset", "lerobot"):
        call("export", "--format", format, *SMALL, "--out", out / format)
    return FOR_OUR_OWN_USE, [*in_clips(out / "webdataset"), *in_clips(out / "lerobot")]


def publish(place, call, out):
    call("publish", *SMALL, "--out", out, status=2)
    call("publish", "--release", "public", *SMALL, "--out", out)
    return FOR_ANYONE, [*in_clips(out), *frames_of(out / "preview.jpg")]


def select(place, call, out):
    call("select", "all", "--include", "short", "--sheet", out / "sheet.html")
    return FOR_OUR_OWN_USE, in_page(out / "sheet.html")


def search(place, call, out):
    Image.new("RGB", (64, 36), COLOURS["typed"]).save(out / "sought.png")
    call("search", "--image", out / "sought.png", "--limit", 100, "--sheet", out / "sheet.png")
    return FOR_OUR_OWN_USE, frames_of(out / "sheet.png")


def inspect(place, call, out):
    for name in COLOURS:
        call("inspect", name, "--at", 3.5, "--out", out / f"{name}.html")
    return FOR_OUR_OWN_USE, [picture for name in COLOURS for picture in in_page(out / f"{name}.html")]


def view(place, call, out):
    for name in COLOURS:
        call("view", name, "--out", out / f"{name}.rrd", status=2 if name == "expired" else 0)
    return FOR_OUR_OWN_USE, [picture for file in out.glob("*.rrd") for picture in in_recording(file)]


def audit(place, call, out):
    """A quick audit certifies nothing, so the report shows every session."""
    flags = "--quick", "--config", place / "home/gamerec.toml", "--report", out / "report.html"
    gamerec("audit", place / "delivery", *flags, status=0)
    return FOR_OUR_OWN_USE, in_page(out / "report.html")


def caption(place, call, out):
    with chat_server() as server:
        call("caption", "--endpoint", server.url, "--model", "describer", "--frames", 32)
    return FOR_OUR_OWN_USE, [picture for question in server.questions for picture in pictures_in(question)]


def review(place, call, out):
    with reviewing(place / "home") as app:
        starts = {name: range(0, 300 if name == "typed" else 120, 15) for name in COLOURS}
        pieces = [app.get("piece", session=name, start=start).json() for name in starts for start in starts[name]]
        (out / "search.html").write_text(app.get("search", where="true").text, "utf-8")
    played = [picture_at(picture) for piece in pieces for picture in piece["pictures"] if picture]
    return FOR_OUR_OWN_USE, [*played, *in_page(out / "search.html")]


WRITERS = (card, export, publish, select, search, inspect, view, audit)


@pytest.mark.parametrize("write", (*WRITERS, caption, review))
def test_no_command_writes_a_picture_that_is_barred(place, tmp_path, write):
    def call(*arguments, status=0):
        gamerec(*arguments, "--home", place / "home", status=status)

    allowed, pictures = write(place, call, tmp_path)
    assert colours_in(pictures) == allowed


def test_these_are_all_the_commands_that_write_a_file():
    helps = {name: gamerec(*name.split(), "--help", status=0).out for name in COMMANDS}
    writing = {name for name, text in helps.items() if re.search(r"^│ --(out|sheet|report)\b", text, re.M)}
    assert writing == {write.__name__ for write in WRITERS}


def test_no_page_names_a_typed_key(place, tmp_path):
    home = place / "home"
    assert query(home, "select count(*) from frames where '7' in keys_down") == [(1,)]
    gamerec("inspect", "typed", "--at", 3.5, "--out", tmp_path / "page.html", "--home", home, status=0)
    page = (tmp_path / "page.html").read_text("utf-8")
    lanes = set(re.findall(r'<bdi title="(\w+)"', page))
    assert "W" in lanes and lanes.isdisjoint(PIN) and "bound to no action" not in page

    gamerec("view", "typed", "--out", tmp_path / "view.rrd", "--home", home, status=0)
    entities = {str(chunk.entity_path) for chunk in RrdReader(tmp_path / "view.rrd").stream()}
    assert {name for name in entities if name.startswith("/keys/")} == {"/keys/W"}

    gamerec("card", "--out", tmp_path / "card", "--home", home, status=0)
    assert "ENTER" not in (tmp_path / "card/README.md").read_text("utf-8")
