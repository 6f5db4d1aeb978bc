import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.contribution import vendi_of
from gamerec_platform.outputs.selection import looks, variety
from gamerec_platform.outputs.selection.variety import balanced, gains, within


def scenes(seed, count=900):
    """A few looks are common, and many are rare."""
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(200, 32))[random.zipf(1.3, count) % 200] + random.normal(0, 0.15, (count, 32)) + 1
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("leaf", [100, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_third_is_more_varied_than_any_of_twenty_random_ones(seed, leaf, monkeypatch):
    monkeypatch.setattr(variety, "LEAF", leaf)
    vectors, random = scenes(seed), np.random.default_rng(0)
    own = np.argsort(-gains(vectors, np.ones(len(vectors)), 0.1))[:300]
    others = [vendi_of(random.permutation(vectors)[:300], 0.1) for _ in range(20)]
    assert vendi_of(vectors[own], 0.1) > max(others)


@pytest.mark.parametrize("seed", range(3))
def test_looks_that_are_rounded_to_bytes_give_as_varied_a_pick(seed, monkeypatch):
    monkeypatch.setattr(looks, "CLIPS_A_READ", 250)
    monkeypatch.setattr(looks, "MOST_EXACT_BYTES", 0)
    vectors = scenes(seed)
    rounded, nearness = looks.in_memory(vectors, vectors[0])
    assert rounded.codes.nbytes == vectors.size
    assert nearness == pytest.approx(vectors @ vectors[0], abs=1e-6)
    ours, exact = (np.argsort(-gains(each, np.ones(len(vectors)), 0.1))[:90] for each in (rounded, vectors))
    assert vendi_of(vectors[ours], 0.1) == pytest.approx(vendi_of(vectors[exact], 0.1), rel=1e-3)


def test_exact_copies_come_last():
    order = np.argsort(-gains(np.tile(scenes(0, 50), (2, 1)), np.ones(100), 0.1))
    assert sorted(order[:50] % 50) == list(range(50))


def test_each_title_gets_the_same_time_and_within_it_each_class():
    titles, classes = np.repeat([0, 1, 2], [40, 10, 2]), np.arange(52) % 10 == 0
    picked = within(balanced(np.arange(52), np.ones(52), [titles, classes]), np.ones(52), 18)
    assert np.bincount(titles[picked]).tolist() == [8, 8, 2]
    assert np.bincount(classes[picked][titles[picked] == 0]).tolist() == [4, 4]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(2, 10), min_size=1, max_size=30), st.floats(0, 200))
def test_a_budget_is_kept_and_nothing_that_would_fit_is_left(lengths, budget):
    lengths = np.array(lengths)
    taken = within(np.arange(len(lengths)), lengths, budget)
    assert len(set(taken)) == len(taken) and lengths[taken].sum() <= budget + 1e-5
    assert (np.delete(lengths, taken) > budget - lengths[taken].sum()).all()
