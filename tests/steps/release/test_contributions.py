import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.contribution import evenly_in_time, leave_one_out, plan_draws
from gamerec_platform.model import schemas as release_tables
from gamerec_platform.model.settings import ContributionSettings, SampleSettings
from gamerec_platform.steps.release.contributions import contributions
from tests.benchmarks.speed_contribution import plain_ratios
from tests.embedded import as_samples, cluster, one_session_a_title, session, shuffled, unit

DEFAULTS = ContributionSettings()


def scored(samples, settings=DEFAULTS):
    tables = contributions("b", as_samples(samples), settings, SampleSettings())
    assert all(table.schema == getattr(release_tables, name.upper()) for name, table in tables.items())
    return {name: table.to_pylist() for name, table in tables.items()}


def by_title(samples, modality="rgb", settings=DEFAULTS):
    return {
        row["title"]: row for row in scored(samples, settings)["title_contributions"] if row["modality"] == modality
    }


@pytest.fixture(scope="module")
def with_a_copy():
    return one_session_a_title(a=cluster(0, 30), copy=cluster(0, 30), b=cluster(1, 30), distinct=cluster(2, 30))


def test_a_copied_title_scores_under_one_and_a_distinct_one_over(with_a_copy):
    rows = by_title(with_a_copy)
    assert rows["copy"]["ratio"] < rows["copy"]["ratio_high"] < 1
    assert rows["distinct"]["ratio"] > rows["distinct"]["ratio_low"] > 1


def test_idle_footage_scores_below_zero():
    rows = by_title(one_session_a_title(idle=cluster(0, 30, spread=0), a=cluster(1, 40), b=cluster(2, 40)))
    assert rows["idle"]["ratio"] < 0


def test_titles_cut_from_one_source_score_about_one():
    rows = by_title(one_session_a_title(**{f"t{seed}": cluster(seed, 50, centre=0) for seed in range(4)}))
    assert [row["ratio"] for row in rows.values()] == pytest.approx([1] * 4, abs=0.1)


@pytest.mark.parametrize("draw_size", [2048, 101])
def test_ratios_match_a_plain_vendi_score_loop(draw_size):
    vectors = {f"t{seed}": cluster(seed, count, spread=0.2 + seed / 10) for seed, count in enumerate((8, 20, 50, 70))}
    titles = np.repeat(list(vectors), [len(rows) for rows in vectors.values()])
    settings = ContributionSettings(draw_size=draw_size)

    expected = plain_ratios(np.concatenate(list(vectors.values())), plan_draws(titles, settings), settings.kernel_scale)

    rows = by_title(one_session_a_title(**vectors), settings=settings)
    assert {title: row["ratio"] for title, row in rows.items()} == pytest.approx(expected, abs=0.002)


def test_a_draw_holds_titles_in_proportion_and_baselines_are_as_large():
    titles = np.repeat(["a", "b", "c"], [100, 400, 500])
    draws = plan_draws(titles, ContributionSettings(draw_size=100))
    assert len(draws) == 2
    for draw in draws:
        assert len(set(draw.rows)) == 100
        assert [len(removal.own) for removal in draw.removals.values()] == [10, 40, 50]
        for title, removal in draw.removals.items():
            assert set(titles[draw.rows[removal.own]]) == {title}
            assert {len(set(baseline) - set(removal.own)) for baseline in removal.baselines} == {len(removal.own)}


@pytest.mark.parametrize(
    ("vectors", "reason"),
    [
        ({"a": cluster(0, 1)}, "no other title"),
        ({"a": cluster(0, 21), "b": cluster(1, 20)}, "more footage than all the other titles"),
        ({"a": cluster(0, 9, spread=0), "b": cluster(0, 20, spread=0)}, "does not clearly lower"),
        ({"a": cluster(0, 3), "b": cluster(1, 20), "c": cluster(2, 20)}, "too short"),
        ({"a": cluster(0, 4), "b": cluster(1, 3999), "c": cluster(2, 3999)}, "no draw held"),
    ],
)
def test_an_undefined_ratio_is_null_with_its_reason(vectors, reason):
    row = by_title(one_session_a_title(**vectors), settings=ContributionSettings(draw_size=50))["a"]
    assert (row["ratio"], row["ratio_low"], row["ratio_high"]) == (None, None, None)
    assert reason in row["reason"]


def wandering(seed, seconds):
    """Return a function that gives the look at any times of some footage, which changes within a few seconds."""
    places = cluster(seed, seconds // 2)
    reached_s = np.sort(np.random.default_rng(seed).uniform(0, seconds, len(places)))
    return lambda t_s: unit(np.column_stack([np.interp(t_s, reached_s, axis) for axis in places.T]))


def sampled(title, look, seconds, piece_s):
    count = max(16, piece_s // 10)
    return [
        session(
            f"{title}-{start:03}",
            title,
            look(start + (np.arange(count) + 0.5) * piece_s / count),
            None,
            None,
            piece_s / count,
        )
        for start in range(0, seconds, piece_s)
    ]


@pytest.mark.parametrize("seconds", [40, 200])
def test_cutting_a_title_into_pieces_moves_no_ratio(seconds):
    looks = {title: wandering(seed, seconds) for seed, title in enumerate("abc")}
    others = [*sampled("b", looks["b"], seconds, seconds), *sampled("c", looks["c"], seconds, seconds)]
    whole, cut = (
        by_title(pa.concat_tables([*sampled("a", looks["a"], seconds, piece_s), *others])) for piece_s in (seconds, 5)
    )
    for title in looks:
        assert whole[title]["spacing_s"] == cut[title]["spacing_s"] == min(10, seconds / 16)
        assert whole[title]["ratio_low"] <= cut[title]["ratio"] <= whole[title]["ratio_high"]


def test_a_copy_that_is_thinned_is_still_drawn_as_its_original_is():
    short = [session(title, title, cluster(0, 16), stands_for_s=5) for title in ("a", "copy")]
    tables = scored(pa.concat_tables([*short, one_session_a_title(b=cluster(1, 30), c=cluster(2, 30))]))
    assert next(row for row in tables["title_contributions"] if row["title"] == "copy")["ratio_high"] < 1
    assert tables["title_similarities"][2]["similarity"] == pytest.approx(1)


@pytest.mark.parametrize("phase", [0.1, 0.5, 0.9])
def test_groups_that_are_shorter_than_the_spacing_are_drawn_by_their_time_together(phase):
    groups = np.repeat(np.arange(41), 16)
    drawn = groups[evenly_in_time(groups, np.where(groups == 0, 1, 1 / 64), phase)]
    assert (np.sum(drawn == 0), np.sum(drawn > 0)) == (16, 10)


def test_geometry_is_scored_among_the_titles_with_depth():
    depths = {"a": cluster(5, 20), "copy": cluster(5, 20), "distinct": cluster(6, 20), "flat": None}
    samples = pa.concat_tables(session(t, t, cluster(i, 20), depth) for i, (t, depth) in enumerate(depths.items()))
    rows = by_title(samples, "depth")
    assert rows["copy"]["ratio"] < 1 < rows["distinct"]["ratio"]
    assert (rows["flat"]["samples"], rows["flat"]["reason"]) == (0, "it has no depth samples")


def test_a_session_is_scored_within_its_title():
    seeds = {"first": 0, "again": 0, "other": 1, "fresh": 2}
    sessions = [session(name, "a", cluster(seed, 20)) for name, seed in seeds.items()]
    samples = pa.concat_tables([*sessions, session("alone", "b", cluster(2, 20))])
    rows = {row["session_id"]: row for row in scored(samples)["session_contributions"]}
    assert rows["again"]["ratio"] < 1 < rows["fresh"]["ratio"]
    assert "no other session" in rows["alone"]["reason"]


def test_a_title_is_covered_by_one_that_holds_its_frames():
    frames = np.eye(4, dtype=np.float32)
    rows = scored(one_session_a_title(part=frames[:1], whole=frames))["title_similarities"]
    assert {row["title"]: row["similarity"] for row in rows} == {"part": 1, "whole": 0.25}


def test_the_order_of_rows_does_not_matter(with_a_copy):
    assert scored(shuffled(with_a_copy)) == scored(with_a_copy)


def test_no_samples_give_no_rows(with_a_copy):
    assert not any(scored(with_a_copy[:0]).values())


def test_the_interval_covers_the_choice_of_frames():
    """Other frames of the same footage give a ratio inside it about as often as two standard errors promise."""
    random, titles = np.random.default_rng(0), np.repeat(["a", "b", "c"], 40)
    places = random.normal(size=(3, 12, 16))

    def scored():
        frames = places[np.arange(120) // 40, random.integers(12, size=120)] + random.normal(0, 0.2, (120, 16))
        frames = (frames / np.linalg.norm(frames, axis=1, keepdims=True)).astype(np.float32)
        return leave_one_out(frames, titles, "title", ContributionSettings())[1]["a"]

    rows = [scored() for _ in range(30)]
    usual = np.mean([row["ratio"] for row in rows])
    assert np.mean([row["ratio_low"] <= usual <= row["ratio_high"] for row in rows]) >= 0.85
