"""`gamerec run` does what is missing or stale, and no more."""

import hashlib
import json
import os
import shutil

import duckdb
import pytest

from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.store.home import Home
from tests.commands import gamerec, outputs, query, redone, verdicts
from tests.panning import panning
from tests.recorder.screen_layouts import clip

VERDICTS = {"deep": "certified", "flat": "certified", "late": "withheld"}
AFTER_THE_SCAN = ("streams", "sync_audit", "frame_tables", "camera_motion", "session_clips")


def run(home, *arguments, status=0):
    return gamerec("run", *arguments, "--home", home, "--no-embed", status=status)


def states(home):
    return {row["session_id"]: row["state"] for row in gamerec("status", "--home", home, "--json").json_lines()}


def test_a_second_run_redoes_nothing_and_sources_are_untouched(delivery, tmp_path):
    def digests():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in delivery.rglob("*") if path.is_file()}

    home, delivered = tmp_path / "home", digests()
    first = run(home, delivery)
    assert verdicts(home) == VERDICTS
    assert "late: error: The input stream is 6 frames" in first.out
    assert query(home, "select distinct session_id from frames order by 1") == [("deep",), ("flat",)]
    before, built = outputs(home), (home / "catalog.duckdb").stat().st_mtime_ns

    second = run(home, delivery)
    assert "Everything is up to date" in second.err
    assert (second.out, outputs(home), (home / "catalog.duckdb").stat().st_mtime_ns) == (first.out, before, built)
    assert digests() == delivered
    with open_instance(Home.open(home)) as instance:
        assert instance.get_runs_count() == len(VERDICTS) + 1
        assert sorted(instance.get_dynamic_partitions("sessions")) == sorted(VERDICTS)


def test_a_change_redoes_only_what_depends_on_it(home, delivery):
    def after(change):
        before = outputs(home)
        change()
        stale = {name for name, state in states(home).items() if state != "done"}
        run(home, delivery)
        return stale, redone(home, before)

    log, settings = delivery / "flat" / "clip.jsonl", home / "gamerec.toml"
    stale, steps = after(lambda: log.write_text(log.read_text().replace('"W"', '"S"')))
    assert (stale, steps) == ({"flat"}, {(step, "flat") for step in AFTER_THE_SCAN})
    assert query(home, "select keys from frames where session_id = 'flat' and frame = 12") == [(["S"],)]

    stale, steps = after(lambda: settings.write_text('[titles.Tiles.bindings]\nW = "walk"'))
    assert (stale, steps) == ({"deep"}, {(step, "deep") for step in AFTER_THE_SCAN[2:]})

    _, steps = after(lambda: settings.write_text(settings.read_text() + "\n[audit]\ninput_late_frames = 6"))
    assert {step for step, session in steps if session != "late"} == {"sync_audit"}
    assert ("scan", "late") not in steps
    assert verdicts(home)["late"] == "certified"

    stale, steps = after(lambda: os.utime(delivery / "deep" / "video" / "prehud.mp4"))
    assert stale == {session for _, session in steps} == {"deep"}
    assert ("scan", "deep") in steps


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: os.truncate(path, 100),
        lambda path: path.write_bytes(path.read_bytes()[:200] + bytes(64) + path.read_bytes()[264:]),
        lambda path: path.with_name("manifest.json").write_text("{"),
    ],
    ids=["lost", "cut", "overwritten", "its manifest"],
)
def test_a_lost_or_damaged_output_is_made_again(home, spoil):
    sound = query(home, "from frames order by all")
    spoil(next(home.glob("store/outputs/frame_tables/flat/*/frames.parquet")))
    before = outputs(home)
    assert states(home)["flat"] == "stale"
    assert "lost or damaged: frame_tables" in gamerec("status", "--home", home, status=0).out
    run(home)
    assert (redone(home, before), query(home, "from frames order by all")) == ({("frame_tables", "flat")}, sound)


def test_status_does_not_say_that_a_lost_output_stays_in_use(delivery, tmp_path):
    run(home := tmp_path / "home", delivery / "flat")
    shutil.rmtree(delivery / "flat")
    assert "its results stay in use" in gamerec("status", "--home", home, status=0).out
    next(home.glob("store/outputs/frame_tables/flat/*/frames.parquet")).unlink()
    said = gamerec("status", "--home", home, status=0).out
    assert "are gone, and these outputs are lost or damaged: frame_tables" in said and "stay in use" not in said


def test_status_names_a_watched_folder_that_is_not_there(home):
    (home / "gamerec.toml").write_text('[[watch]]\nsource = "recordigns"\n\n[[watch]]\nsource = "."')
    said = gamerec("status", "--home", home, status=0).err
    assert said == f"Cannot watch {home / 'recordigns'}: no such file or folder.\n"


def test_each_run_records_its_own_options(delivery, tmp_path):
    home, late = tmp_path / "home", delivery / "late"
    run(home, late, "--quick", "--repair")
    assert query(home, "select audit_mode, sync_status from sessions") == [("quick", "withheld")]
    run(home, late, "--repair")
    assert query(home, "select audit_mode, sync_status from sessions") == [("full", "certified")]
    gamerec("release", "freeze", "default", "--home", home, status=0)

    assert "Everything is up to date" in run(home, late).err
    run(home, late, "--no-repair")
    assert verdicts(home) == {"late": "withheld"}
    assert ["default", "1", "1", "true", "done"] in map(str.split, gamerec("status", "--home", home).out.splitlines())


def test_an_unreadable_session_gets_a_verdict_and_the_rest_go_on(delivery, tmp_path):
    (delivery / "flat" / "clip.mp4").write_bytes(b"not a video")
    outcome = run(tmp_path / "home", delivery, status=1)
    assert verdicts(tmp_path / "home") == VERDICTS | {"flat": "unreadable"}
    assert "flat: error: clip.mp4: cannot be decoded" in outcome.out


def test_a_hostile_id_and_title_stay_text(tmp_path):
    name, title = "../../o'x|\"; drop", "<b>'); drop table sessions; --\x1b[2J"
    folder = clip(tmp_path / "it's [a] *delivery*", panning("plain", title, frames=12))
    meta = folder / "clip.meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"session_id": name, "extra": float("nan")}))
    home = tmp_path / "a=b" / "it's [my] home"

    outcome = run(home, folder, "--release", "../v 1@x")
    assert query(
        home, "select session_id, title, count(*) from sessions join frames using (session_id) group by all"
    ) == [(name, title, 12)]
    assert query(home, "select release from release_sessions") == [("../v 1@x",)]
    assert "\x1b" not in outcome.out
    assert [path.name for path in home.parent.iterdir()] == [home.name]
    assert "Everything is up to date" in run(home, folder, "--release", "../v 1@x").err


def test_an_id_that_is_taken_overwrites_nothing(home, delivery, tmp_path):
    rival = clip(tmp_path / "elsewhere", panning("flat", "Another", seed=9, frames=12))
    outcome = run(home, rival, status=1)
    assert str(rival) in outcome.err and str(delivery / "flat") in outcome.err
    assert query(home, "select title, frames from sessions where session_id = 'flat'") == [("Bricks", 120)]


def test_a_moved_home_works_after_one_command(home, tmp_path, monkeypatch):
    moved = shutil.move(home, tmp_path / "moved")
    before = outputs(moved)
    assert "If the home has moved" in gamerec("sql", "from frames", "--home", moved, status=2).err
    run(moved)
    monkeypatch.chdir("/")
    assert query(moved, "select count(*) from frames") == [(240,)]
    assert not redone(moved, before) and not home.exists()


def test_an_open_catalog_blocks_no_rebuild(home, tmp_path):
    added = clip(tmp_path / "more", panning("added", frames=12))
    with duckdb.connect(home / "catalog.duckdb", read_only=True) as analyst:
        assert "added" in run(home, added).out
        assert analyst.sql("select count(*) from frames").fetchall() == [(240,)]
    assert query(home, "select count(*) from frames") == [(252,)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent"], "no such file or folder"),
        (["run", "."], "found no session"),
        (["run"], "is not a gamerec home"),
        (["status"], "is not a gamerec home"),
        (["sql", "select 1"], "is not a gamerec home"),
        (["card"], "is not a gamerec home"),
        (["run", ".", "--config", "absent.toml"], "absent.toml: No such file"),
        (["run", ".", "--workers", "0"], "--workers. Must be > 0"),
        (["worker"], "needs settings with a [cluster] table"),
    ],
)
def test_a_wrong_call_exits_2_and_writes_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in gamerec(*arguments, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_missing_model_says_what_to_do_and_costs_no_other_step(delivery, tmp_path):
    (config := tmp_path / "settings.toml").write_text('[embedding]\nfolder = "no-model"')
    (tmp_path / "no-model").mkdir()
    outcome = gamerec("run", delivery, "--home", tmp_path / "home", "--config", config, status=1)
    assert "--no-embed" in outcome.err
    assert verdicts(tmp_path / "home") == VERDICTS
    assert states(tmp_path / "home") == {"deep": "failed", "flat": "failed", "late": "done"}


def test_status_shows_a_delivery_that_is_past_its_date(home, delivery):
    terms = (
        f"[deliveries.trial]\npath = '{delivery}'\nsupplier = 'Supplier A'\ntrainable = false\ndelete_by = 2020-01-31"
    )
    (home / "gamerec.toml").write_text(terms)
    run(home)
    shown = gamerec("status", "--home", home, status=0).out
    assert "Supplier A" in shown and "was due to be deleted by 2020-01-31" in shown
    assert query(home, "select count(*), bool_or(trainable), (select count(*) from samples) from sessions") == [
        (3, False, 0)
    ]
