import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy.spatial import KDTree

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import COVERAGE_CELLS, COVERAGE_MAPS, COVERAGE_POINTS, TERRAIN_PROMPTS, conform
from gamerec_platform.model.settings import CoverageSettings, SampleSettings
from gamerec_platform.steps.release import coverage
from gamerec_platform.steps.release.coverage import map_coverage
from tests.embedded import as_samples, cluster, one_session_a_title, session, shuffled

PROMPTS = conform(
    TERRAIN_PROMPTS, {"terrain": list("abcd"), "embedding": [cluster(seed, 1, spread=0)[0] for seed in range(4)]}
)
LOST, KEPT, NEW = (
    one_session_a_title(**{name: cluster(seed, 40)}) for seed, name in enumerate(("lost", "kept", "new"))
)
BEFORE, AFTER = pa.concat_tables([LOST, KEPT]), pa.concat_tables([KEPT, NEW])


def mapped(samples, against_samples=None, prompts=PROMPTS, fitted=None):
    against = None if against_samples is None else "a"
    ours, theirs = as_samples(samples), against and as_samples(against_samples)
    tables = map_coverage("b", against, ours, theirs, prompts, CoverageSettings(), SampleSettings(), fitted)
    schemas = {"coverage_maps": COVERAGE_MAPS, "coverage_points": COVERAGE_POINTS, "coverage_cells": COVERAGE_CELLS}
    assert {name: table.schema for name, table in tables.items()} == schemas
    return tables["coverage_maps"].to_pylist()[0], tables["coverage_points"], tables["coverage_cells"]


def main_grid(cells):
    return cells.filter(pc.field("is_main_grid"))


@pytest.fixture(scope="module")
def pair():
    return mapped(AFTER, BEFORE)


def test_a_sample_in_both_releases_is_one_point(pair):
    summary, points, _ = pair
    groups = points.group_by(["session_id", "in_release", "in_against"]).aggregate([("frame", "count")])
    assert {tuple(row.values()) for row in groups.to_pylist()} == {
        ("lost-1", False, True, 40),
        ("kept-1", True, True, 40),
        ("new-1", True, False, 40),
    }
    assert (summary["points"], summary["draws"], summary["draw_size"], summary["reason"]) == (120, 20, 80, None)


@pytest.mark.parametrize("kind", ["map", "scene"])
def test_like_frames_lie_together(pair, kind):
    points = pair[1]
    positions, sessions = np.column_stack([points[f"{kind}_x"], points[f"{kind}_y"]]), np.array(points["session_id"])
    assert (sessions[KDTree(positions).query(positions, 10)[1]] == sessions[:, None]).all()


def test_half_of_the_footage_in_common_overlaps_by_half_on_every_grid(pair):
    for grid in (20, 40, 80):
        cells = pair[2].filter(pc.field("grid") == grid)
        shares = np.array([cells["share"], cells["against_share"]])
        assert shares.sum(axis=1) == pytest.approx([1, 1])
        assert shares.min(axis=0).sum() == pytest.approx(0.5)


def test_the_order_of_rows_does_not_matter(pair):
    assert mapped(shuffled(AFTER), shuffled(BEFORE), shuffled(PROMPTS)) == pair


def test_a_release_alone_is_binned_whole():
    summary, points, cells = mapped(AFTER)
    extent = [[summary[f"scene_{axis}_min"], summary[f"scene_{axis}_max"]] for axis in "xy"]
    counts = np.histogram2d(points["scene_x"], points["scene_y"], 40, extent)[0]
    cells = main_grid(cells)
    assert counts[cells["cell_x"], cells["cell_y"]] / 80 == pytest.approx(cells["share"].to_numpy())
    assert len(cells) == np.count_nonzero(counts) == cells["against_share"].null_count


def test_the_larger_release_is_drawn_at_the_size_of_the_smaller():
    summary, _, cells = mapped(AFTER, KEPT[:5])
    counts = main_grid(cells)["share"].to_numpy() * 20 * 5
    assert summary["draw_size"] == 5
    assert counts == pytest.approx(counts.round())
    assert counts.sum() == pytest.approx(100)


def test_samples_that_lie_closer_in_time_change_no_cell():
    """The same footage is sampled five times as densely, so the middle one of each five is a sample as before."""
    dense = cluster(7, 200, centre=2)
    dense[2::5] = cluster(2, 40)
    summary, points, cells = mapped(pa.concat_tables([KEPT, session("new-1", "new", dense, stands_for_s=2)]))
    assert (len(points), summary["draw_size"], summary["spacing_s"]) == (240, 80, 10)
    assert cells == mapped(AFTER)[2]


def test_a_full_map_holds_frames_that_are_drawn_by_time_and_keeps_them_as_it_grows(monkeypatch):
    monkeypatch.setattr(coverage, "MOST_POINTS", 60)
    before = pa.concat_tables([KEPT, session("dense-1", "dense", cluster(7, 200), stands_for_s=2)])
    summary, fitted, _ = mapped(before)
    assert summary["points"] == summary["draw_size"] == len(fitted) == 60
    assert fitted["session_id"].to_pylist().count("kept-1") == pytest.approx(30, abs=6)

    summary, points, cells = mapped(pa.concat_tables([before, NEW]), fitted=fitted)

    stayed = points.filter(pc.field("session_id") != "new-1").to_pylist()
    assert all(point in fitted.to_pylist() for point in stayed)
    assert summary["placed_points"] == 60 - len(stayed) == pytest.approx(20, abs=7)
    assert pc.sum(main_grid(cells)["share"]).as_py() == pytest.approx(1)


def test_idle_footage_beside_other_footage_is_placed():
    points = mapped(pa.concat_tables([KEPT, one_session_a_title(idle=cluster(3, 60, spread=0))]))[1]
    assert np.isfinite([points[name] for name in ("map_x", "map_y", "scene_x", "scene_y")]).all()


@pytest.mark.parametrize(
    ("samples", "against_samples", "reason"),
    [
        (KEPT[:0], None, "the release has no embedded samples"),
        (KEPT, KEPT[:0], "compare against has no embedded samples"),
        (KEPT[:25], KEPT[:25], "more than 25 distinct samples, and has 25"),
        (one_session_a_title(idle=cluster(3, 60, spread=0)), None, "and has 1"),
        (KEPT, session("brief", "brief", cluster(3, 16), stands_for_s=0.1), "too short for a map"),
    ],
)
def test_too_few_samples_give_a_reason_and_no_map(samples, against_samples, reason):
    summary, points, cells = mapped(samples, against_samples)
    assert reason in summary["reason"]
    assert summary["points"] == len(points) == len(cells) == 0


def test_embeddings_of_two_models_are_refused():
    with pytest.raises(StepError, match="8 and 64 values"):
        mapped(one_session_a_title(other=cluster(0, 30, width=8)))


def test_new_samples_are_placed_among_their_like_and_move_no_point():
    _, fitted, _ = mapped(BEFORE)
    more = session("kept-2", "kept", cluster(9, 15, centre=1))

    summary, points, cells = mapped(shuffled(pa.concat_tables([BEFORE, more])), fitted=fitted)

    assert (summary["points"], summary["placed_points"]) == (95, 15)
    assert points.filter(pc.field("session_id") != "kept-2") == fitted
    assert pc.sum(main_grid(cells)["share"]).as_py() == pytest.approx(1)
    for kind in ("map", "scene"):
        old, new = (
            np.column_stack([table[f"{kind}_x"], table[f"{kind}_y"]])
            for table in (fitted, points.filter(pc.field("session_id") == "kept-2"))
        )
        assert set(np.array(fitted["session_id"])[KDTree(old).query(new)[1]]) == {"kept-1"}
