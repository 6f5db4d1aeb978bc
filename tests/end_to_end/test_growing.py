"""A home that gains, changes and loses a session redoes little, and ends as a new one would."""

import shutil

from tests.commands import gamerec, query
from tests.panning import panning
from tests.recorder.screen_layouts import clip

POINTS = "select session_id, frame, map_x, map_y, scene_x, scene_y from coverage_points where release = 'v1' and against is null"
PLACED = "select placed_points from coverage_maps where release = 'v1' and against is null"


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
