"""Homes of other format versions, and steps of other versions. Never rewrite a stored home: a format adds its own."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from gamerec_platform import ClipDataset
from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.migrations import MIGRATIONS
from gamerec_platform.outputs.new_play import find_filler
from gamerec_platform.steps.declaration import CLIPS
from gamerec_platform.steps.scan import step as scan
from gamerec_platform.store.home import FORMAT_VERSION, Home
from tests.commands import files_holding, gamerec, outputs, query, redone, verdicts
from tests.panning import panning
from tests.recorder.screen_layouts import clip

STORED_HOMES = Path(__file__).with_name("stored_homes")
EMBEDDINGS = "select session_id, frame, rgb_embedding from samples order by all"


def unpacked(name, folder):
    with tarfile.open(STORED_HOMES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "home"


def details(home):
    return {row["session_id"]: row["detail"] for row in gamerec("status", "--home", home, "--json").json_lines()}


def test_a_newer_home_is_refused_and_left_alone(home, delivery):
    newer = {"format_version": FORMAT_VERSION + 1}
    (home / "gamerec-home.json").write_text(json.dumps(newer))
    for command in (["run", delivery], ["status"], ["sql", "select 1"], ["clean"], ["remove", "flat"], ["card"]):
        assert f"has format version {FORMAT_VERSION + 1}" in gamerec(*command, "--home", home, status=2).err
    assert json.loads((home / "gamerec-home.json").read_text()) == newer


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 2))
def test_a_stored_home_whose_sources_are_gone_opens_whole_and_takes_a_new_session(tmp_path, version):
    home = unpacked(f"format-{version}", tmp_path)
    stored = outputs(home)

    gamerec("run", "--home", home, status=0)
    gamerec("clean", "--home", home, status=0)
    assert json.loads((home / "gamerec-home.json").read_text()) == {"format_version": FORMAT_VERSION}
    assert not {step for step, _ in redone(home, stored)} & {"scan", "streams", "frame_samples", "embeddings"}
    assert verdicts(home) == {"deep": "certified", "flat": "certified", "late": "certified"}
    assert query(home, "select session_id, input_shift_frames from sessions where repaired") == [("late", 6)]
    assert query(home, "select count(*), count(rgb_embedding), count(depth_embedding) from samples") == [(6, 6, 2)]
    assert query(home, "select keys, actions from frames where session_id = 'deep' and frame = 12") == [
        (["W"], ["walk"])
    ]
    assert query(home, "select release, count(*) from release_sessions group by all order by 1") == [
        ("default", 3),
        ("frozen", 2),
    ]
    assert "an earlier gamerec's" in details(home)["deep"]
    assert query(home, "select distinct audit_version from sessions") == [(2,)]
    assert query(home, "select count(is_proved), count(scene) from frames") == [(0, 360)]

    gamerec("run", clip(tmp_path / "new", panning("new", seed=7), crf=20), "--home", home, "--no-embed", status=0)
    assert query(home, "select count(*), count(is_damaged) from frames") == [(480, 120 if version == 1 else 480)]
    gamerec("card", "--release", "frozen", "--home", home, status=0)
    card = (home / "cards" / "frozen" / "README.md").read_text("utf-8")
    assert "Bricks" in card and "only stored samples of it were read for chat" in card


@pytest.mark.parametrize("name", sorted(path.name.removesuffix(".tar.xz") for path in STORED_HOMES.glob("*.tar.xz")))
def test_a_catalog_is_built_from_stored_outputs_before_any_is_made_again(tmp_path, name):
    """So it is for a frozen release, and after a takedown."""
    home = unpacked(name, tmp_path)
    sessions = details(home)
    assert CatalogStep(Snapshot.live(Home.open(home))).ensure()["sessions"] == len(sessions) > 0


def test_a_session_without_traces_is_still_known_when_it_comes_again(tmp_path):
    home = unpacked("format-2-restricted", tmp_path)
    gamerec("status", "--home", home, status=0)
    snapshot = Snapshot.live(Home.open(home))
    old = snapshot.sessions["open"].outputs
    assert "footage_traces" not in old[CLIPS].rows
    CatalogStep(snapshot).ensure()
    assert list(home.glob("mirror/session_clips/open/*/footage_traces.parquet"))

    gamerec("run", "--home", home, "--no-embed", status=0)
    today = Snapshot.live(Home.open(home)).sessions["open"].outputs
    assert old[CLIPS].table("footage_traces") == today[CLIPS].table("footage_traces")
    assert find_filler({"again": today}, {"open": old})["again"].repeated_s == pytest.approx(4)


def test_a_home_of_format_2_keeps_its_restrictions_and_splits_and_forgets_the_players_machine(tmp_path):
    home = unpacked("format-2-restricted", tmp_path)
    assert files_holding(home, "machine-4711")
    gamerec("run", "--home", home, "--no-embed", status=0)
    assert verdicts(home) == {"hush": "certified", "open": "certified", "desk": "unverified"}
    assert files_holding(home, "machine-4711") == []
    assert "not redistributable: hush" in gamerec("publish", "--home", home, "--out", tmp_path / "out", status=2).err
    upgraded = Home.open(home)
    assert upgraded.sessions.get("open").restrictions.blank == ((0, 0, 1, 0.5),)
    assert [*upgraded.splits.get("open").by_scheme.values()] == ["test"]

    gamerec("remove", "hush", "--home", home, status=0)
    assert not list(home.glob("exports/**/*.tar"))


def test_an_upgrade_decodes_only_the_video_that_was_read_wrongly_and_keeps_embeddings_until_it_has_new_ones(tmp_path):
    home = unpacked("format-1-with-sources", tmp_path)
    before = outputs(home)
    gamerec("run", tmp_path / "delivery", "--home", home, "--no-embed", "--quick", status=0)
    assert {owner for step, owner in redone(home, before) if step in ("scan", "keyframe_index")} == {"turned"}
    assert {owner for step, owner in redone(home, before) if step == "raw_samples"} == {"deep", "turned"}
    gamerec("clean", "--home", home, status=0)
    older = query(home, EMBEDDINGS)
    assert len(older) == 4 and all(vector for *_, vector in older)
    assert set(details(home).values()) == {"from embeddings on"}

    gamerec("run", "--home", home, status=0)
    assert all(new[:2] == old[:2] and new[2] != old[2] for new, old in zip(query(home, EMBEDDINGS), older, strict=True))
    assert "run its source again" in details(home)["deep"]
    assert query(home, "select session_id from findings where code = 'old_evidence'") == [("deep",)]
    assert query(home, "select sync_status, proved_s from sessions where session_id = 'deep'") == [("unverified", 0)]

    before = outputs(home)
    gamerec("run", tmp_path / "delivery", "--home", home, status=0)
    assert {owner for step, owner in redone(home, before) if step == "scan"} == {"deep"}
    # Its picture slides as a flat sheet, which no turning camera sees. Timing alone had let that pass.
    audit = "select audit_version, sync_status, status from sessions join geometry using (session_id)"
    assert query(home, audit) == [(5, "withheld", "wrong")]
    assert set(details(home).values()) == {""}


@pytest.mark.parametrize(
    ("newer", "costs"),
    [
        ("scan", {"scan", "streams", "sync_audit", "frame_tables", "camera_motion", "session_clips"}),
        ("keyframe_index", {"keyframe_index", "frame_samples"}),
        ("raw_samples", {"raw_samples", "frame_samples"}),
    ],
)
def test_the_three_outputs_of_a_scan_are_versioned_apart(home, delivery, monkeypatch, newer, costs):
    step, *sides = (replace(each, version=each.version + (each.name == newer)) for each in scan.STEP.products)
    monkeypatch.setattr(scan, "STEP", replace(step, sides=tuple(sides)))
    shutil.rmtree(delivery / "flat")
    before, sound = outputs(home), query(home, "from samples order by all")
    gamerec("run", "--home", home, "--no-embed", status=0)
    assert {step for step, owner in redone(home, before) if owner == "deep"} == costs
    assert (
        "flat" not in {owner for _, owner in redone(home, before)}
        and f"gamerec's {newer} stay" in details(home)["flat"]
    )
    assert query(home, "from samples order by all") == sound


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 2))
def test_a_backup_of_the_store_and_the_settings_is_a_home_again(tmp_path, version):
    stored, home = unpacked(f"format-{version}", tmp_path), tmp_path / "restored"
    shutil.copytree(stored / "store", home / "store")
    shutil.copy(stored / "gamerec.toml", home)
    gamerec("run", "--home", home, "--no-embed", status=0)
    assert verdicts(home) == {"deep": "certified", "flat": "certified", "late": "certified"}
    assert query(home, "select count(rgb_embedding) from samples") == [(6,)]


def test_a_frozen_release_that_has_lost_an_output_says_so(tmp_path):
    home = unpacked("format-1", tmp_path)
    next(home.glob("store/outputs/frame_tables/flat*/*/frames.parquet")).unlink()
    assert "damaged: the frozen frame_tables of flat" in gamerec("status", "--home", home, status=0).out
    assert "of flat is lost or damaged" in gamerec("card", "--release", "frozen", "--home", home, status=1).err


def test_an_export_of_format_2_loads(tmp_path):
    (manifest,) = unpacked("format-2-restricted", tmp_path).glob("exports/*/webdataset/manifest.json")
    listed, clips = json.loads(manifest.read_text()), ClipDataset(manifest.parent, split=None)
    assert len(clips) == sum(session["clips"] for session in listed["sessions"]) > 0
    assert all(clips[number]["pictures"].any() for number in range(len(clips)))
