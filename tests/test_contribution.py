import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamerec_platform.contribution import Diversity, vendi_of
from tests.embedded import cluster


def test_identical_frames_score_one():
    assert Diversity(cluster(0, 50, spread=0), 0.1).score == pytest.approx(1, abs=1e-3)


def test_orthogonal_frames_score_their_number():
    assert Diversity(np.eye(50, dtype=np.float32), 0.1).score == pytest.approx(50, abs=0.01)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(spread=st.sampled_from([0, 0.02, 0.2, 2]), removed=st.integers(1, 60), seed=st.integers(0, 999))
def test_the_update_agrees_with_vendi_score(spread, removed, seed):
    frames = np.concatenate([cluster(seed + part, 40, spread=spread) for part in range(3)])
    diversity = Diversity(frames, 0.1)
    assert diversity.score == pytest.approx(vendi_of(frames, 0.1), rel=1e-4)
    for rows in (np.arange(removed), np.random.default_rng(seed).choice(120, removed, replace=False)):
        assert diversity.updated_drop(rows) == pytest.approx(diversity.rescored_drop(rows), rel=1e-3, abs=1e-3)
