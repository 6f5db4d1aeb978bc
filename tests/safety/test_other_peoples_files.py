"""No command overwrites, replaces or names what is not its own."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.commands import gamerec, query
from tests.media.files import encode
from tests.panning import panning
from tests.safety.sessions import run, sound

PUBLISHED = {"README.md": b"The publisher's card", "train/0.tar": b"clips"}


@pytest.fixture
def manifest(tmp_path):
    """Of a publication that a server on loopback holds."""
    for name, content in PUBLISHED.items():
        (file := tmp_path / "served" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        listing = {
            "files": {name: len(content) for name, content in PUBLISHED.items()},
            "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in PUBLISHED.items()},
            "links": {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in PUBLISHED},
        }
        (tmp_path / "links.json").write_text(json.dumps(listing))
        yield tmp_path / "links.json"
        server.shutdown()


@pytest.mark.parametrize("theirs", ["a web app's", "another publication's", "this one's"])
def test_fetch_leaves_a_folder_with_a_manifest_alone(manifest, tmp_path, theirs):
    readme = b"My own notes"
    another = {"files": {"README.md": len(readme)}, "sha256": {"README.md": hashlib.sha256(readme).hexdigest()}}
    text = {"a web app's": '{"name": "app"}', "another publication's": json.dumps(another)}.get(theirs)
    held = {"README.md": readme, "manifest.json": text.encode() if text else manifest.read_bytes()}
    (folder := tmp_path / "project").mkdir()
    for name, content in held.items():
        (folder / name).write_bytes(content)
    assert "holds other files" in gamerec("fetch", manifest, folder, status=2).err
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == held


def test_fetch_mends_its_own_folder(manifest, tmp_path):
    gamerec("fetch", manifest, folder := tmp_path / "bought", status=0)
    (folder / "train/0.tar").write_bytes(b"spoilt")
    assert "Verified" in gamerec("fetch", manifest, folder, status=0).out


def test_the_demo_keeps_out_of_a_users_home(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAMEREC_HOME", str(home))
    before = {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}
    assert "sessions of its own" in gamerec("demo", "--no-embed", "--home", home, status=2).err
    assert "gamerec-demo" in gamerec("demo", "--no-embed", status=0).out
    assert {file: file.read_bytes() for file in home.rglob("*") if file.is_file()} == before


def video(path, seed, start=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    encode(path, panning(seed=seed).rgb[start:], **options)
    return path.parent


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("month", ["january", "february"], ids=["in place", "elsewhere"])
def test_unrelated_footage_is_no_revision_and_the_same_footage_encoded_anew_is(tmp_path, month, suffix):
    home, flags, name = tmp_path / "home", ("--layout", "video"), f"clips/0001.{suffix}"
    run(home, video(tmp_path / "january" / name, seed=1), *flags)
    first = query(home, "select source, sha256, revision from sessions join files using (session_id)")
    shutil.rmtree(tmp_path / "january")

    assert "shows other footage" in run(home, video(tmp_path / month / name, seed=2), *flags, status=1).err
    assert query(home, "select source, sha256, revision from sessions join files using (session_id)") == first
    run(home, video(tmp_path / month / name, seed=1, start=4, crf="30"), *flags)
    assert query(home, "select revision from sessions") == [(2,)]
    run(home, video(tmp_path / month / name, seed=2), *flags, "--supersede")
    assert query(home, "select revision from sessions") == [(3,)]


def test_unrelated_footage_is_no_revision_in_a_layout_with_a_manifest_either(home, delivery, tmp_path):
    shutil.rmtree(delivery / "flat")
    assert "shows other footage" in run(home, sound(tmp_path / "new", "flat", seed=9), status=1).err


@pytest.mark.parametrize("report", ["report.html", "report.json"])
def test_a_report_on_two_recordings_with_one_id_names_no_folder_of_the_buyers(tmp_path, report):
    for seed, day in enumerate(("monday", "tuesday")):
        sound(tmp_path / "buyers-own/april" / day, "same", seed)
    gamerec("audit", tmp_path / "buyers-own/april", "--report", tmp_path / report, status=1)
    text = (tmp_path / report).read_text("utf-8")
    assert "monday/same/clip.mp4 and tuesday/same/clip.mp4" in text and "buyers-own" not in text
