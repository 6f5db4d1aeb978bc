"""The sensors, evaluated on a real instance, with their requests really run."""

import os
import re
import shutil

import dagster as dg
import pytest

from gamerec_platform.definitions import defs
from gamerec_platform.model.errors import UsageError
from gamerec_platform.orchestration import sensors
from gamerec_platform.orchestration.runs import fail_abandoned_runs
from tests.commands import gamerec, outputs, redone, verdicts
from tests.orchestration.daemon import daemon_on
from tests.panning import panning
from tests.recorder.screen_layouts import clip

SETTLE_S, PATIENCE_S = 100, 5000


@pytest.fixture
def daemon(delivery, tmp_path, monkeypatch):
    watch = f"[[watch]]\nsource = '{delivery}'\nembed = false\nsettle_s = {SETTLE_S}\nincomplete_after_s = {PATIENCE_S}"
    with daemon_on(tmp_path / "home", watch, monkeypatch) as daemon:
        yield daemon


def test_a_delivery_is_taken_once_it_is_whole_and_at_rest(daemon, delivery):
    depth = delivery / "deep" / "depth" / "depth.hevc"
    whole = depth.read_bytes()
    depth.write_bytes(whole[:1000])
    assert daemon.tick() == {}
    assert f"deep is still arriving: depth/depth.hevc has 1,000 of {len(whole):,} bytes." in daemon.reason
    assert "flat is still arriving: its files must rest for 100 s more." in daemon.reason

    os.utime(delivery / "late" / "clip.mp4")
    assert daemon.tick(after_s=SETTLE_S) == {"flat": True}
    assert daemon.tick(after_s=SETTLE_S) == {"late": True}
    depth.write_bytes(whole)
    assert daemon.tick(after_s=SETTLE_S) == {}
    assert daemon.tick(after_s=SETTLE_S) == {"deep": True}

    assert daemon.tick("stale_releases") == {"catalog_job": True}
    assert verdicts(daemon.home) == {"deep": "certified", "flat": "certified", "late": "withheld"}
    assert daemon.tick(after_s=PATIENCE_S) == daemon.tick("stale_releases") == {}

    before = outputs(daemon.home)
    log = delivery / "flat" / "clip.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:50]))
    assert (daemon.tick(), daemon.tick(after_s=SETTLE_S)) == ({}, {"flat": True})
    assert daemon.tick("stale_releases") == {"catalog_job": True}
    assert verdicts(daemon.home)["flat"] == "withheld"
    assert {session for _, session in redone(daemon.home, before)} == {"flat"}

    gamerec("remove", "late", "--home", daemon.home, status=0)
    assert (daemon.tick(), daemon.tick(after_s=PATIENCE_S)) == ({}, {})


def test_a_failed_session_blocks_nothing_and_is_tried_again_later(daemon, delivery):
    (delivery / "deep" / "depth" / "depth.hevc").unlink()
    obstacle = daemon.home / "store" / "outputs" / "scan" / "flat"
    obstacle.parent.mkdir(parents=True)
    obstacle.symlink_to("nowhere")
    daemon.tick()
    assert daemon.tick(after_s=SETTLE_S) == {"flat": False, "late": True}
    assert daemon.tick("stale_releases") == {"catalog_job": True}
    assert daemon.tick() == {}

    obstacle.unlink()
    assert daemon.tick(after_s=PATIENCE_S) == {"deep": True, "flat": True}
    daemon.tick("stale_releases")
    assert verdicts(daemon.home) == {"deep": "withheld", "flat": "certified", "late": "withheld"}


def test_a_slow_build_or_look_is_followed_by_a_rest(daemon, monkeypatch):
    assert daemon.tick("stale_releases") == {"catalog_job": True}
    monkeypatch.setattr(sensors, "QUICK_BUILD_S", 0)
    monkeypatch.setattr(sensors, "REST_TIMES", 1e6)
    daemon.tick()
    assert len(daemon.tick(after_s=SETTLE_S)) == 3
    assert daemon.tick("stale_releases") == {} and "The home is large" in daemon.reason
    assert daemon.tick("stale_releases", after_s=sensors.CATCH_UP_EVERY_S) == {"catalog_job": True}

    monkeypatch.setattr(sensors, "QUICK_LOOK_S", 0)
    assert daemon.tick("stale_releases", after_s=sensors.CATCH_UP_EVERY_S) == {} and "up to date" in daemon.reason
    assert daemon.tick("stale_releases") == {} and "The home is large" in daemon.reason


# A backfill's run has a range in place of a partition.
OF_FLAT = [{"dagster/partition": "flat"}, {f"dagster/asset_partition_range_{end}": "flat" for end in ("start", "end")}]


@pytest.mark.parametrize("tags", OF_FLAT, ids=["run", "backfill"])
def test_work_that_is_under_way_is_not_launched_again(daemon, tags):
    daemon.tick()
    assert len(daemon.requests(after_s=SETTLE_S)) == 3
    job = defs.resolve_job_def("session_job")
    daemon.instance.create_run_for_job(job, tags=tags, status=dg.DagsterRunStatus.STARTED)
    assert {request.partition_key for request in daemon.requests(after_s=PATIENCE_S)} == {"deep", "late"}


def test_a_mistyped_folder_fails_the_tick_and_the_other_sources_go_on(daemon):
    settings = daemon.home / "gamerec.toml"
    settings.write_text("[[watch]]\nsource = 'recordigns'\n" + settings.read_text())
    with pytest.raises(UsageError, match=r"Cannot watch \S+recordigns: no such file or folder"):
        daemon.tick()
    assert len(daemon.tick(after_s=SETTLE_S)) == 3


def test_a_changed_setting_never_shrinks_the_catalog(daemon, tmp_path):
    elsewhere = clip(tmp_path / "elsewhere", panning("unwatched", seed=4, input_lag=-3), crf=20)
    gamerec("run", elsewhere, tmp_path / "delivery", "--home", daemon.home, "--no-embed", status=0)
    before = verdicts(daemon.home)
    with (daemon.home / "gamerec.toml").open("a") as settings:
        settings.write("\n[audit]\ninput_early_ms = 40")

    assert len(daemon.requests()) == 1  # which is not run yet, and the watched ones have not rested
    assert daemon.tick("stale_releases") == {} and "until they are redone: deep, flat, late, …" in daemon.reason
    assert verdicts(daemon.home) == before and before["unwatched"] == "certified"
    assert daemon.tick(after_s=SETTLE_S).keys() == before.keys()
    assert daemon.tick("stale_releases") == {"catalog_job": True}
    assert verdicts(daemon.home) == before | {"unwatched": "withheld"}


@pytest.mark.parametrize("tags", OF_FLAT, ids=["run", "backfill"])
def test_a_run_that_a_person_terminates_stays_so_until_its_work_changes(daemon, delivery, tags):
    daemon.tick()
    daemon.requests(after_s=SETTLE_S)
    job = defs.resolve_job_def("session_job")
    daemon.instance.report_run_canceled(daemon.instance.create_run_for_job(job, tags=tags))
    assert daemon.tick(after_s=PATIENCE_S).keys() == {"deep", "late"}
    assert daemon.tick(after_s=PATIENCE_S) == {} and re.match(r"A run was terminated, [^.]*: flat\.", daemon.reason)
    os.utime(delivery / "flat" / "clip.jsonl")
    assert (daemon.tick(), daemon.tick(after_s=SETTLE_S)) == ({}, {"flat": True})


def test_a_users_own_run_neither_stalls_the_sensors_nor_is_failed(daemon):
    theirs = dg.Definitions(assets=[dg.asset(name="theirs")(lambda: 1)]).resolve_implicit_global_asset_job_def()
    run = daemon.instance.create_run_for_job(theirs, status=dg.DagsterRunStatus.STARTED)
    assert daemon.tick("stale_releases") == {"catalog_job": True}
    fail_abandoned_runs(daemon.instance, None)
    assert daemon.instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.STARTED


def test_a_source_that_has_vanished_points_to_remove(daemon, delivery):
    daemon.tick()
    daemon.tick(after_s=SETTLE_S)
    shutil.rmtree(delivery / "flat")
    assert daemon.tick() == {} and "vanished or changed: flat." in daemon.reason and "`gamerec remove`" in daemon.reason
    assert "`gamerec remove`" in gamerec("status", "--home", daemon.home, status=0).out
    with (daemon.home / "gamerec.toml").open("a") as settings:
        settings.write("\n[titles.Bricks]\naxes = 'RUB'")
    assert "`gamerec remove`" in gamerec("run", "--home", daemon.home, "--no-embed", status=1).err
    assert verdicts(daemon.home)["flat"] == "certified"
