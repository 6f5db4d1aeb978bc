"""`remove`, `clean`, and homes of other format versions."""

import json
import shutil
import tarfile
from pathlib import Path

from gamerec_platform import scan, streams
from tests.commands import files_holding, gamerec, outputs, query, verdicts
from tests.media.files import store_turned
from tests.panning import panning

STORED_HOMES = Path(__file__).with_name("stored_homes")


def test_remove_leaves_no_trace_even_in_a_frozen_release(demo_home, tmp_path):
    home, gone = shutil.copytree(demo_home, tmp_path / "home"), "inferno-1"
    gamerec("release", "freeze", "v1", "--home", home, status=0)
    gamerec("inspect", gone, "--home", home, status=0)
    kept = {name: written for name, written in outputs(home).items() if name[1] == "citadel-1"}
    assert {path.relative_to(home).parts[0] for path in files_holding(home, gone)} >= {"cards", "dagster", "store"}

    said = gamerec("remove", gone, "--home", home, status=0).out
    assert "The frozen release v1 has changed" in said and "The card of v2 showed it" in said
    assert files_holding(home, gone) == []
    assert query(home, "select count(*) from coverage_points where session_id = ?", gone) == [(0,)]
    for file in (home / "store" / "outputs").glob("[cv]*/v*/*/*.parquet"):
        assert not query(home, "from read_parquet(?) as row where row::varchar like ?", str(file), f"%{gone}%")
    assert len(verdicts(home)) == 9 and kept.items() <= outputs(home).items()
    assert "there is no session 'absent'" in gamerec("remove", "absent", "--home", home, status=2).err


def test_clean_drops_only_what_nothing_refers_to(home):
    def bind(action):
        (home / "gamerec.toml").write_text(f'[titles.Tiles.bindings]\nW = "{action}"')
        before = outputs(home)
        gamerec("run", "--home", home, "--no-embed", status=0)
        return outputs(home).keys() - before.keys()

    gamerec("release", "cut", "pinned", "--home", home, status=0)
    gamerec("release", "freeze", "pinned", "--home", home, status=0)
    superseded, _ = bind("walk"), bind("run")
    before = outputs(home)

    assert "Dropped 1 outputs" in gamerec("clean", "--home", home, status=0).out
    assert before.keys() - outputs(home).keys() == superseded
    assert "Everything is up to date" in gamerec("run", "--home", home, "--no-embed", status=0).err
    assert query(home, "select actions from frames where session_id = 'deep' and frame = 12") == [(["run"],)]


def test_a_newer_home_is_refused_and_left_alone(home, delivery):
    (home / "gamerec-home.json").write_text(json.dumps({"format_version": 2}))
    for command in (["run", delivery], ["status"], ["sql", "select 1"], ["clean"], ["remove", "flat"], ["card"]):
        assert "has format version 2" in gamerec(*command, "--home", home, status=2).err
    assert json.loads((home / "gamerec-home.json").read_text()) == {"format_version": 2}


def test_the_stored_home_of_format_1_opens_whole(tmp_path):
    """Its sources are gone, so nothing can be made again. Never rewrite this file: a new format adds its own."""
    with tarfile.open(STORED_HOMES / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    home = tmp_path / "home"
    stored = outputs(home)

    gamerec("run", "--home", home, status=0)
    assert stored.items() <= outputs(home).items()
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
    assert query(home, "select count(*), count(is_damaged) from frames") == [(360, 0)]
    gamerec("card", "--release", "frozen", "--home", home, status=0)
    assert "Bricks" in (home / "cards" / "frozen" / "README.md").read_text("utf-8")


def test_an_upgrade_reads_logs_again_and_decodes_only_the_videos_that_it_got_wrong(delivery, tmp_path, monkeypatch):
    home = tmp_path / "home"
    store_turned(delivery / "flat/clip.mp4", panning("flat", seed=2).rgb, 180)
    with monkeypatch.context() as earlier:
        for stage in (scan, streams):
            earlier.setattr(stage, "VERSION", 1)
        gamerec("run", delivery, "--home", home, "--no-embed", status=0)
    before = outputs(home)
    shutil.rmtree(delivery / "late")
    details = {row["session_id"]: row["detail"] for row in gamerec("status", "--home", home, "--json").json_lines()}
    assert "the next run does so again" in details["deep"] and "stays in use" in details["late"]

    gamerec("run", "--home", home, "--no-embed", status=0)
    redone = {name[:2] for name in outputs(home).keys() - before.keys() if name[0] in ("scan", "streams")}
    assert redone == {("streams", "deep"), ("streams", "flat"), ("scan", "flat")}
    assert verdicts(home) == {"deep": "certified", "flat": "certified", "late": "withheld"}
    assert "Everything is up to date" in gamerec("run", delivery, "--home", home, "--no-embed", status=0).err
