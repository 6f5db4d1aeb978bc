import shutil
from collections import Counter

import duckdb
import pytest

from gamerec_platform.outputs.export import of_release as export_step
from gamerec_platform.outputs.export import splits as dealing
from tests.outputs.export.exporting import export

USUAL = (80, 10, 10)


def assign_splits(strata, together, shares, seed, exported=None):
    return dealing.assign_splits(strata, together, shares, seed, exported or {})


def certified(**counts):
    return {f"{title}{number}": (False, title) for title, count in counts.items() for number in range(count)}


def tally(splits, title=""):
    counts = Counter(split for session, split in splits.items() if session.startswith(title))
    return [counts[split] for split in ("train", "validation", "test")]


@pytest.mark.parametrize("seed", range(4))
def test_each_title_is_within_one_session_of_its_shares(seed):
    counts = {"a": 20, "b": 10, "c": 7, "d": 2, "e": 11}
    splits = assign_splits(certified(**counts), [], USUAL, seed)
    for title, count in counts.items():
        assert tally(splits, title) == pytest.approx([count * share / 100 for share in USUAL], abs=0.99)
    assert tally(splits) == pytest.approx([40, 5, 5], abs=1)


def test_titles_too_small_to_share_out_still_fill_every_split():
    assert tally(assign_splits(certified(**dict.fromkeys("abcdefghij", 1)), [], USUAL, 0)) == [8, 1, 1]


def test_a_share_of_zero_gets_nothing():
    splits = assign_splits(certified(a=3, b=1, c=4), [("c0", "c1"), ("c1", "c2")], (1, 0, 1), 0)
    assert tally(splits)[1] == 0


def test_the_seed_alone_decides():
    sessions = certified(a=30)
    first = assign_splits(sessions, [], USUAL, 1)
    assert first == assign_splits(dict(reversed(sessions.items())), [], USUAL, 1)
    assert first != assign_splits(sessions, [], USUAL, 2)


def test_unverified_sessions_move_no_certified_one():
    sessions = certified(a=7, b=5)
    with_more = assign_splits(sessions | {f"u{n}": (True, "a") for n in range(9)}, [], USUAL, 0)
    assert assign_splits(sessions, [], USUAL, 0).items() <= with_more.items()


def test_links_hold_across_titles_and_through_a_session_that_is_not_dealt():
    links = [("a0", "withheld"), ("withheld", "b1"), ("b1", "b2")]
    for seed in range(20):
        splits = assign_splits(certified(a=6, b=6), links, (1, 1, 1), seed)
        assert splits["a0"] == splits["b1"] == splits["b2"]
        assert "withheld" not in splits


def test_near_duplicates_runs_and_partners_share_a_split(audited, tmp_path, monkeypatch):
    catalog = shutil.copy(audited.home / "catalog.duckdb", tmp_path / "with_duplicates.duckdb")
    with duckdb.connect(catalog) as db:
        db.execute("insert into shared_footage values ('marble-late-depth', 'quarry-late-input', 0, 1, 0)")
    monkeypatch.setattr(export_step, "open_catalog", lambda _: duckdb.connect(catalog))
    for seed in range(2):
        exported = export(audited.home, tmp_path / str(seed), fps=1, split=(1, 1, 1), seed=seed)
        split = {session.session_id: session.split for session in exported.sessions}
        assert len(set(split.values())) == 3
        assert split["marble-late-depth"] == split["quarry-late-input"]
        assert split["orchard.r0"] == split["orchard.r1"]
        assert split["marble-sixty"] == split["quarry-broken"]


def test_an_exported_session_draws_its_relatives_along_and_one_between_two_splits_gets_none():
    exported = {"a0": "test", "a1": "train"}
    splits = assign_splits(certified(a=5), [("a0", "a2"), ("a3", "a4")], USUAL, 0, exported)
    assert (splits["a0"], splits["a1"], splits["a2"]) == ("test", "train", "test")
    splits = assign_splits(certified(a=5), [("a0", "a2"), ("a1", "a2")], USUAL, 0, exported)
    assert "a2" not in splits and exported.items() <= splits.items()
