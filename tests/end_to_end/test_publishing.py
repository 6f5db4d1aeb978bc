"""From a faulty delivery to a publication that its buyer verifies."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from base64 import b64decode
from re import findall

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from playwright.sync_api import expect
from werkzeug import Response

from gamerec_platform import ClipDataset
from gamerec_platform.outputs.publication import shards
from gamerec_platform.outputs.report.page import FATES
from tests.browser import browser_page as browser_page
from tests.commands import EXECUTABLE, files_holding, gamerec, query, verdicts
from tests.end_to_end import test_s3
from tests.end_to_end.test_s3 import s3 as s3
from tests.outputs.export.reading import samples
from tests.panning import panning
from tests.recorder.screen_layouts import clip

SMALL = ("--clip-seconds", 1, "--size", "64x36")
LOADING = """
import json, sys, datasets, mlcroissant
clips = datasets.load_dataset(sys.argv[1])
record = mlcroissant.Dataset(sys.argv[1] + "/metadata/croissant.json")
rows = [row for split in clips.values() for row in split]
print(json.dumps([
    sorted((row["json"]["session_id"], row["json"]["first_frame"], bool(row["depth.npz"])) for row in rows),
    len(list(record.records("clips"))),
    sorted(record.metadata.issues.warnings),
]))
"""


def key_pair(folder, name):
    private, public = folder / f"{name}.key", folder / f"{name}.pub"
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", private], check=True)
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", public], check=True)
    return private, public


def corrected(folder):
    clip(folder, panning("late", "Bricks", seed=3), crf=20)
    return folder


def test_the_whole_way(delivery, s3, browser_page, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "gamerec.toml").write_text(
        f'storage.endpoint_url = "{s3.endpoint}"\nclips.max_s = 1\ncard.licence_id = "mit"'
    )
    figures = gamerec("audit", delivery, "--report", tmp_path / "report.html", "--json", status=1).json_lines()[-1]
    for row in (figures["total"], *figures["titles"]):
        assert sum(row[f"{fate}_hours"] for fate in FATES) == pytest.approx(row["delivered_hours"])
        assert row["proved_hours"] <= row["delivered_hours"]
    assert figures["total"]["accepted_hours"] == pytest.approx(2 * figures["total"]["repairable_hours"])
    browser_page.goto((tmp_path / "report.html").as_uri())
    expect(browser_page.locator("#verdict")).to_have_text("8.0 s of 12.0 s accepted; 66.7% certified; 8.0 s proved.")
    for words in ("late", "6 frames (200 ms) late throughout", "Shift the stream"):
        expect(browser_page.locator("article")).to_contain_text(words)
    assert browser_page.locator("article img").first.evaluate("image => image.naturalWidth")

    gamerec("run", delivery, "--release", "v1", "--home", home, "--no-embed", status=0)
    gamerec("release", "freeze", "v1", "--home", home, status=0)
    again = (
        "run",
        corrected(tmp_path / "again"),
        delivery / "deep",
        delivery / "flat",
        "--release",
        "v2",
        "--home",
        home,
    )
    refusal = gamerec(*again, "--no-embed", status=1).err
    assert "--supersede" in refusal and "up to date" not in refusal
    gamerec(*again, "--supersede", status=0)
    assert query(home, "select revision, verdict from revisions where session_id = 'late'") == [
        (1, "withheld"),
        (2, "certified"),
    ]
    assert query(home, "select revision from revision_findings where code = 'lag_out_of_tolerance'") == [(1,)]
    assert query(home, "select release, sessions, excluded_sessions from release_stats") == [("v1", 2, 1), ("v2", 3, 0)]
    frozen = gamerec(
        "sql", "select sync_status from sessions where session_id = 'late'", "--release", "v1", "--home", home
    )
    assert "withheld" in frozen.out
    change, *rest = gamerec("diff", "v1", "v2", "--json", "--home", home, status=0).json_lines()
    assert (change["change"], change["session_id"], change["kept_hours_after"]) == (
        "corrected",
        "late",
        pytest.approx(4 / 3600),
    )
    assert [row["change"] for row in rest] == ["unchanged"] * 2
    assert "made worse" in gamerec("diff", "v2", "v1", "--home", home, status=0).out

    gamerec("select", "best", "--release", "v2", "--budget", "70%", "--include", "short", "--home", home, status=0)
    (private, public), (_, other) = key_pair(tmp_path, "ours"), key_pair(tmp_path, "theirs")
    where = ("--out", "s3://bucket/public", "--sign", private, "--links", 1, "--home", home)
    published = gamerec(
        "publish", "--selection", "best", "--depth", "--clip-seconds", 0.5, "--size", "64x36", *where, status=0
    )
    assert "terms of 3 sessions (deep, flat, late) are unknown" in published.err
    link, bought = published.out.splitlines()[-1], tmp_path / "bought"

    # One shard breaks off halfway, and its buyer is killed while asking for the rest.
    asked, is_stalled, released = [], threading.Event(), threading.Event()

    def spoil(path, request):
        if path.endswith("00000.tar") and not released.is_set():
            if not asked:
                return asked.append(path) or "cut"
            is_stalled.set()
            released.wait(60)
        return None

    s3.spoil = spoil
    with subprocess.Popen([EXECUTABLE, "fetch", link, bought, "--key", public]) as buyer:
        assert is_stalled.wait(60)
        buyer.kill()
    assert "missing: train/00000.tar" in gamerec("verify", bought, status=1).out
    s3.allows = lambda request: asked.append((request.path, request.headers.get("Range"))) or True
    released.set()
    gamerec("fetch", link, bought, "--key", public, status=0)
    assert any(span for path, span in asked[1:] if path == asked[0])

    openssl = ["openssl", "pkeyutl", "-verify", "-pubin", "-inkey", public, "-rawin", "-in", bought / "manifest.json"]
    subprocess.run([*openssl, "-sigfile", bought / "manifest.json.sig"], check=True)
    assert "bad signature" in gamerec("verify", bought, "--key", other, status=1).out
    manifest = json.loads((bought / "manifest.json").read_text())
    assert (manifest["licence"], manifest["audit_version"], manifest["selection_rule"]["budget"]) == ("mit", 5, "70%")

    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "HOME": str(tmp_path)}
    loading = subprocess.run([sys.executable, "-c", LOADING, bought], env=offline, stdout=subprocess.PIPE, check=True)
    loaded, records, warnings = json.loads(loading.stdout)
    index = pq.read_table(bought / "metadata/clips.parquet", columns=["session_id", "first_frame", "has_depth"])
    assert loaded == sorted(list(row.values()) for row in index.to_pylist())
    assert (records, len(ClipDataset(bought, None)), warnings) == (len(index), len(index), [])
    headline = f"{len(index) / 2:.1f} s of proved gameplay. It comes from 2 titles, in {len(index)} clips."
    assert headline in (bought / "README.md").read_text("utf-8")

    shard = bytearray((bought / "train/00000.tar").read_bytes())
    shard[len(shard) // 2] ^= 1
    (bought / "train/00000.tar").write_bytes(shard)
    (bought / "preview.jpg").rename(bought / ".hidden")
    assert gamerec("verify", bought, "--key", public, status=1).out.splitlines()[:-1] == [
        "missing: preview.jpg",
        "changed: train/00000.tar",
        "extra: .hidden",
    ]
    (bought / ".hidden").unlink()
    gamerec("fetch", link, bought, status=0)


def test_an_expired_link_says_so(home, s3, tmp_path, monkeypatch):
    (config := tmp_path / "own.toml").write_text(f'storage.endpoint_url = "{s3.endpoint}"')
    call = ("publish", "--out", "s3://bucket/public", *SMALL, "--home", home, "--config", config, "--links")
    link = gamerec(*call, 1 / 86_400, status=0).out.splitlines()[-1]
    time.sleep(1)
    assert "links expired on" in gamerec("fetch", link, tmp_path / "bought", status=1).err
    uploads = []
    s3.allows = lambda request: request.method != "PUT" or uploads.append(request.path) or True
    link = gamerec(*call, 7, status=0).out.splitlines()[-1]
    assert uploads and not any(path.endswith(".tar") for path in uploads)
    monkeypatch.setattr(test_s3, "DENIED", Response("<Error><Message>Request has expired</Message></Error>", 403))
    s3.spoil = lambda path, request: "refuse"
    assert "(Request has expired). Its link has expired" in gamerec("fetch", link, tmp_path / "bought", status=1).err
    s3.spoil = lambda path, request: None
    assert "at most 7 days" in gamerec(*call, 8, status=2).err


@pytest.mark.parametrize(
    ("accepted", "status"), [("eu-south-1", 0), ("us-east-1", 0), ("none", 1)], ids=["its own", "the client's", "none"]
)
def test_links_are_signed_for_a_region_that_the_bucket_accepts(home, s3, tmp_path, monkeypatch, accepted, status):
    bucket = f"far-{accepted}"
    s3.client.create_bucket(Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "eu-south-1"})
    (home / "gamerec.toml").write_text(f'storage.endpoint_url = "{s3.endpoint}"')
    monkeypatch.setattr(test_s3, "DENIED", Response("<Error><Message>The region is wrong</Message></Error>", 400))
    s3.allows = lambda request: accepted in request.args.get("X-Amz-Credential", accepted)
    published = gamerec("publish", "--out", f"s3://{bucket}/set", *SMALL, "--links", 1, "--home", home, status=status)
    if status:
        assert "would not work" in published.err and "The region is wrong" in published.err
        assert not published.out and not (home / "exports").exists()
        assert "Contents" not in s3.client.list_objects_v2(Bucket=bucket)
    else:
        gamerec("fetch", published.out.splitlines()[-1], tmp_path / "bought", status=0)


def test_sessions_share_shards_that_load_as_the_export_does_and_an_upload_goes_on(home, s3, tmp_path, monkeypatch):
    flags = *SMALL, "--depth", "--split", "1/0/0", "--home", home
    (home / "gamerec.toml").write_text(f'storage.endpoint_url = "{s3.endpoint}"\ncard.licence = "For research."')
    gamerec("publish", *flags, "--out", out := tmp_path / "out", status=0)
    assert [shard.name for shard in out.rglob("*.tar")] == ["00000.tar"]
    assert (out / "LICENSE").read_text() == "For research.\n"
    export = home / "exports/default/publication"
    assert len(list(export.rglob("*.tar"))) == 2

    monkeypatch.setattr(shards, "SHARD_BYTES", (out / "train/00000.tar").stat().st_size // 3 + 1)
    call = "publish", *flags, "--out", "s3://bucket/public", "--links", 1
    s3.allows = lambda request: not (request.method == "PUT" and request.path.endswith("00001.tar"))
    gamerec(*call, status=1)
    uploads = []
    s3.allows = lambda request: request.method != "PUT" or uploads.append(request.path) or True
    link = gamerec(*call, status=0).out.splitlines()[-1]
    assert "/bucket/public/train/00001.tar" in uploads and "/bucket/public/train/00000.tar" not in uploads
    gamerec("fetch", link, bought := tmp_path / "bought", status=0)
    assert len(list(bought.rglob("*.tar"))) == 3
    for folder in (out, bought):
        assert [(each.about, each.video) for each in samples(folder)] == [(e.about, e.video) for e in samples(export)]
        for ours, theirs in zip(ClipDataset(folder), ClipDataset(export), strict=True):
            assert ours["session_id"] == theirs["session_id"] and ours["depth"].equal(theirs["depth"])
    for row in pq.read_table(bought / "metadata/clips.parquet").to_pylist():
        with tarfile.open(bought / row["shard"]) as tar:
            assert f"{row['key']}.mp4" in tar.getnames()

    (part := min(export.rglob("*.tar"))).write_bytes(bytes(part.stat().st_size))
    assert "is damaged: 3 of its 6 clips" in gamerec(*call, status=1).err


def test_a_wrong_option_is_refused_before_the_catalog_is_brought_up_to_date(home, delivery, s3, tmp_path):
    (home / "gamerec.toml").write_text(f'storage.endpoint_url = "{s3.endpoint}"')
    (home / "catalog.duckdb").unlink()
    file = delivery / "flat/clip.mp4"
    for words, *call in (
        ("--links needs an s3://", "publish", "--links", 1),
        ("at most 7 days", "publish", "--out", "s3://bucket/new", "--links", "nan"),
        ("no Ed25519 private key", "publish", "--sign", file),
        ("local folder or an s3://", "publish", "--out", "gs://bucket/new"),
        ("not of a publication", "publish", "--out", delivery),
        ("not of a publication", "publish", "--out", "s3://bucket/in coming"),
        ("is a file", "publish", "--out", file / "below"),
        ("is a file", "export", "--out", file),
        ("not an export", "export", "--out", delivery),
    ):
        assert words in gamerec(*call, "--home", home, status=2).err
    s3.allows = lambda request: request.method != "PUT"
    assert "Access Denied" in gamerec("publish", "--out", "s3://bucket/new", "--home", home, status=1).err
    assert not (home / "catalog.duckdb").exists()


@pytest.mark.parametrize(
    "name", ["../outside", "/tmp/outside", "a/../../outside", "..\\outside", "C:outside", ".git/config", ""]
)
def test_a_manifest_cannot_name_a_path_outside(name, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "manifest.json").write_text(json.dumps({"files": {name: 0}, "sha256": {name: "0" * 64}}))
    for call in (("verify", folder), ("fetch", folder / "manifest.json", folder)):
        assert "not a plain path inside the folder" in gamerec(*call, status=1).err


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "way").symlink_to(tmp_path)
    listing = {"files": {"way/x": 0}, "sha256": {"way/x": "0" * 64}, "links": {"way/x": "http://127.0.0.1:1/"}}
    (folder / "manifest.json").write_text(json.dumps(listing))
    assert "leads out of the folder" in gamerec("verify", folder, status=1).out
    assert "leads out of the folder" in gamerec("fetch", folder / "manifest.json", folder, status=2).err


def test_terms_are_kept_and_a_folder_of_other_things_is_left_alone(home, delivery, tmp_path):
    call, settings = ("publish", *SMALL, "--home", home, "--out"), home / "gamerec.toml"
    terms = f'card.licence_id = "mit"\n[deliveries.one]\npath = "{delivery / "flat"}"\nlicence = "In-house"\n'
    settings.write_text(f"{terms}redistributable = false")
    assert "1 session as not redistributable: flat" in gamerec(*call, tmp_path / "out", status=2).err
    assert not (tmp_path / "out").exists()
    settings.write_text(f"{terms}redistributable = true")
    assert "not of a publication" in gamerec(*call, delivery, status=2).err
    assert "is In-house, which differs" in gamerec(*call, tmp_path / "out", status=0).err
    gamerec(*call, tmp_path / "out", "--anonymize", "--split", "1/1/0", status=0)
    gamerec("verify", tmp_path / "out", status=0)
    assert files_holding(tmp_path / "out", "Bricks") == files_holding(tmp_path / "out", str(tmp_path)) == []
    assert "not signed" in gamerec("verify", tmp_path / "out", "--key", key_pair(tmp_path, "any")[1], status=1).out


def test_history_outlives_a_replaced_folder_and_a_move_makes_no_revision(home, delivery, tmp_path):
    shutil.rmtree(delivery / "late")
    moved = shutil.move(corrected(delivery), tmp_path / "moved")
    gamerec("run", moved, "--release", "later", "--home", home, "--no-embed", status=0)
    assert query(home, "select session_id, verdict from revisions where not is_current") == [("late", "withheld")]
    for pair in (("default", "later"), ("later", "later")):
        changes = gamerec("diff", *pair, "--json", "--home", home, status=0).json_lines()
        assert [row["change"] for row in changes] == ["corrected", "unchanged", "unchanged"]
    gamerec("remove", "late", "--home", home, status=0)
    assert not list((home / "store/histories").glob("late*"))


def test_a_superseded_folder_may_stay_beside_the_new_one(home, delivery):
    corrected(delivery / "second try")
    for flags in (["--supersede"], ["--supersede"], []):
        gamerec("run", delivery, *flags, "--home", home, "--no-embed", status=0)
        assert verdicts(home)["late"] == "certified"


def test_a_titles_rectangles_are_black_in_every_picture_that_leaves(delivery, tmp_path):
    home, page, out = tmp_path / "home", tmp_path / "page.html", tmp_path / "out"
    gamerec("run", delivery, "--home", home, status=0)
    gamerec("release", "freeze", "default", "--home", home, status=0)
    (home / "gamerec.toml").write_text("".join(f"titles.{t}.blank = [[0, 0.5, 0.5, 1]]\n" for t in ("Bricks", "Tiles")))

    def embedded(page, pattern=r"data:image/(?:webp|jpeg);base64,([\w+/=]+)"):
        images = (Image.open(io.BytesIO(b64decode(data))) for data in findall(pattern, page.read_text("utf-8")))
        return [np.asarray(image.convert("RGB")) for image in images]

    gamerec("inspect", "late", "--home", home, "--out", page, status=0)
    pictures = [embedded(page)]
    gamerec("audit", delivery, "--config", home / "gamerec.toml", "--report", page, status=1)
    pictures.append(embedded(page))
    gamerec("select", "all", "--sheet", page, "--home", home, status=0)
    pictures.append(embedded(page))
    gamerec("card", "--home", home, "--out", tmp_path / "card", status=0)
    pictures.append(embedded(tmp_path / "card/explorer.html", r'\["(/9j/[\w+/=]+)"'))
    pictures.append([np.asarray(Image.open(tmp_path / "card/figures/preview.webp").convert("RGB"))[:144, :256]])
    gamerec("publish", *SMALL, "--home", home, "--out", out, status=0)
    with tarfile.open(next(out.rglob("*.tar"))) as tar:
        video = av.open(tar.extractfile(next(name for name in tar.getnames() if name.endswith("mp4"))))
        pictures.append([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    for own in pictures:
        height, width, _ = own[0].shape
        assert max(each[height // 2 + 1 :, : width // 2 - 1].mean() for each in own) < 3
        assert min(each[: height // 3].std() for each in own) > 10


def test_an_anonymous_card_quotes_no_log(delivery, tmp_path):
    log = delivery / "deep/telemetry/input.jsonl"
    log.write_text(log.read_text() + "secre\n" + log.read_text())
    gamerec("run", delivery, "--home", home := tmp_path / "home", "--no-embed")
    assert query(home, "select count(*) from findings where message like '%secre%'") == [(1,)]
    gamerec("card", "--anonymize", "--home", home, "--out", tmp_path / "card", status=0)
    assert files_holding(tmp_path / "card", "secre") == []
    assert "6 frames (200 ms) late" in (tmp_path / "card/README.md").read_text("utf-8")
