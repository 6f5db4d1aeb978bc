"""A home that gains, changes and loses a session redoes little, and ends as a new one would."""

import shutil

from gamerec_platform.build import packs
from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.takedown import remove_session
from gamerec_platform.store.home import Home
from tests.catalogs import assert_same, contents
from tests.commands import files_holding, gamerec, query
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


def test_a_catalog_from_packs_is_the_one_from_the_sessions_own_files(home, tmp_path, monkeypatch):
    def add(name, seed):
        gamerec("run", clip(tmp_path, panning(name, "Bricks", seed), crf=20), "--home", home, "--no-embed", status=0)

    def rebuilt():
        (home / "catalog.duckdb").unlink()
        return CatalogStep(Snapshot.live(Home.open(home))).ensure()

    def stored():
        return set((home / packs.PACKS).rglob("*.parquet"))

    monkeypatch.setattr(packs, "FEWEST_IN_A_PACK", 2)
    add("second", 4)
    first = stored()
    add("third", 5)
    assert first and len(stored()) == len(first) and first.isdisjoint(stored())
    amended, counts = contents(home), CatalogStep(Snapshot.live(Home.open(home))).ensure()
    assert counts == {name: len(rows) for name, rows in amended.items()}

    for file in stored():
        file.write_bytes(file.read_bytes()[:-20])
    assert rebuilt() == counts
    assert_same(amended, contents(home))

    with monkeypatch.context() as unpacked:
        unpacked.setattr(packs, "SMALL_BYTES", 0)
        assert rebuilt() == counts and not stored()
    assert_same(amended, contents(home))

    rebuilt()
    assert files_holding(home / packs.PACKS, "third")
    remove_session(Home.open(home), "third")
    assert not files_holding(home / packs.PACKS, "third")
