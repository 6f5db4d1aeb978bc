"""`remove` and `clean`."""

import shutil

import dagster as dg

from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.store.home import Home
from tests.commands import files_holding, gamerec, outputs, query, verdicts


def test_remove_leaves_no_trace_even_in_a_frozen_release(demo_home, tmp_path):
    home, gone = shutil.copytree(demo_home, tmp_path / "home"), "wanderer-1"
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
    assert len(verdicts(home)) == 10 and kept.items() <= outputs(home).items()
    with open_instance(Home.open(home)) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("embeddings")) == verdicts(home).keys()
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

    assert "Dropped 3 outputs" in gamerec("clean", "--home", home, status=0).out
    assert before.keys() - outputs(home).keys() == superseded
    assert "Everything is up to date" in gamerec("run", "--home", home, "--no-embed", status=0).err
    assert query(home, "select actions from frames where session_id = 'deep' and frame = 12") == [(["run"],)]
