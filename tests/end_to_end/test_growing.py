"""A home that gains, changes and loses a session redoes little, and ends as a new one would."""

import shutil

from tests.catalogs import assert_same, contents
from tests.commands import gamerec, query
from tests.panning import panning
from tests.recorder.screen_layouts import clip

OF_V1 = "where release = 'v1' and against is null"
POINTS = f"select session_id, frame, map_x, map_y, scene_x, scene_y from coverage_points {OF_V1}"
PLACED = f"select placed_points from coverage_maps {OF_V1}"


def test_a_new_session_is_placed_on_the_stored_map_until_a_card_asks_for_a_fit(demo_home, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home")
    fitted = set(query(home, POINTS))
    for seed, name in enumerate(("one", "two"), start=1):
        gamerec("run", clip(tmp_path, panning(name, seed=seed), crf=20), "--release", "v1", "--home", home, status=0)
        gamerec("clean", "--home", home, status=0)
        points = set(query(home, POINTS))
        assert points > fitted and query(home, PLACED) == [(len(points - fitted),)]
    assert "Everything is up to date" in gamerec("run", "--home", home, status=0).err

    gamerec("card", "--release", "v1", "--home", home, status=0)
    refitted = set(query(home, POINTS))
    assert query(home, PLACED) == [(0,)] and len(refitted) == len(points) and refitted.isdisjoint(fitted)
    assert "Everything is up to date" in gamerec("run", "--home", home, status=0).err


def test_an_amended_catalog_is_the_one_that_a_whole_build_gives(demo_home, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home")
    gamerec("run", "--home", home, status=0)
    ((old, title),) = query(home, "select session_id, title from sessions where sync_status = 'certified' limit 1")

    def recorded(folder, name, title, **changes):
        return clip(tmp_path / folder, panning(name, title, **changes), crf=20)

    for change in [
        ("run", recorded("a", "one", title, seed=1), "--release", "v1"),
        ("run", recorded("a", "two", "Tiles", seed=2), "--release", "v3"),
        ("run", tmp_path / "a" / "two", "--release", "v1"),
        ("run", recorded("b", "one", "Tiles", seed=3, input_lag=6), "--release", "v1", "--supersede"),
        ("remove", old),
    ]:
        gamerec(*change, "--home", home, status=0)
        gamerec("run", "--home", home, status=0)
        amended = contents(home)
        (home / "catalog.duckdb").unlink()
        gamerec("run", "--home", home, status=0)
        assert_same(amended, contents(home))

    shutil.rmtree(home / "store" / "outputs" / "vendi_contributions")
    gamerec("run", "--home", home, status=0)
    assert contents(home)["session_contributions"] == amended["session_contributions"] != []
