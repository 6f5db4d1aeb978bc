"""Cutting and freezing releases, and asking the catalog."""

import csv
import io

import pytest

from tests.commands import gamerec, outputs, query, redone
from tests.panning import panning
from tests.recorder.screen_layouts import clip


def members(home, release):
    return [name for (name,) in query(home, "select session_id from release_sessions where release = ?", release)]


def test_a_cut_filters_and_balances_without_redoing_a_session(home, tmp_path):
    more = [clip(tmp_path / "more", panning(f"brick-{seed}", "Bricks", seed, frames=60)) for seed in (4, 5)]
    gamerec("run", *more, "--home", home, "--no-embed", "--release", "extra", status=0)
    before = outputs(home)

    def cut(name, *options, status=0):
        return gamerec("release", "cut", name, *options, "--home", home, status=status)

    cut("deep only", "--where", "has_depth")
    cut("bricks", "--from", "default", "--where", "title = 'Bricks'")
    cut("even", "--max-hours-a-title", 4 / 3600)
    assert (members(home, "deep only"), members(home, "bricks")) == (["deep"], ["flat"])
    seconds = query(home, "select title, round(hours * 3600) from title_stats where release = 'even' order by 1")
    assert seconds == [("Bricks", 4), ("Tiles", 4)]
    assert not redone(home, before)

    assert "not a condition" in cut("x", "--where", "true; drop table sessions", status=2).err
    assert "no kept session" in cut("x", "--where", "false", status=2).err
    assert "was filled by" in cut("default", status=2).err


def test_a_frozen_card_comes_out_the_same_whatever_happens_later(home, delivery, tmp_path):
    def card():
        gamerec("card", "--home", home, status=0)
        folder = home / "cards" / "default"
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    gamerec("release", "freeze", "default", "--home", home, status=0)
    first = card()

    (home / "gamerec.toml").write_text('[card]\nname = "Renamed"\n[titles.Slabs]\naliases = "Tiles"')
    (delivery / "flat" / "clip.mp4").write_bytes(b"gone bad")
    gamerec("run", delivery, "--home", home, "--no-embed", status=1)
    gamerec("clean", "--home", home, status=0)
    assert card() == first

    newcomer = clip(tmp_path / "more", panning("newcomer", frames=12))
    assert "is frozen" in gamerec("run", newcomer, "--home", home, status=2).err


def test_sql_prints_three_formats_and_only_reads(home):
    def sql(text, *options, status=0):
        return gamerec("sql", text, *options, "--home", home, status=status)

    question = "select session_id, frames, '=1+1' as note, null as nothing from sessions order by 1 limit 1"
    assert sql(question).out.splitlines()[2].split() == ["deep", "120", "=1+1"]
    assert list(csv.reader(io.StringIO(sql(question, "--format", "csv").out)))[1] == ["deep", "120", "'=1+1", ""]
    assert sql(question, "--format", "json").json_lines() == [
        {"session_id": "deep", "frames": 120, "note": "=1+1", "nothing": None}
    ]
    assert "read-only" in sql("drop table sessions", status=2).err
    for writing in (f"copy sessions to '{home}/x.csv'", "select 1; select 2"):
        assert "only reads" in sql(writing, status=2).err
    assert "nowhere" in sql("from nowhere", status=2).err


@pytest.mark.parametrize("flags", [["--release", "absent"], ["--against", "absent"]])
def test_a_card_of_an_unknown_release_lists_the_known(demo_home, flags):
    said = gamerec("card", "--home", demo_home, "--release", "v2", *flags, status=2).err
    assert "no release named 'absent'; the releases are: v1, v2" in said
