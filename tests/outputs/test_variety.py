import numpy as np
import pytest

from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.report.variety import added_variety
from tests.embedded import as_samples, session


def footage(seed, seconds, every_s):
    """Its look wanders, so that frames which lie close together are alike."""
    looks = 8 + np.cumsum(np.random.default_rng(seed).normal(0, 0.1, (seconds, 64)), axis=0)
    vectors = looks[every_s // 2 :: every_s].astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return session(f"s{seed}", "title", vectors, stands_for_s=every_s)


def test_cutting_a_delivery_into_short_sessions_adds_no_variety():
    owned = as_samples(footage(0, 3000, 10))
    whole, cut = (added_variety(owned, footage(1, 1000, every_s), Settings()) for every_s in (10, 1))
    assert whole["delivery_samples"] == cut["delivery_samples"] == 100
    assert cut["vendi_after"] == pytest.approx(whole["vendi_after"], rel=0.01)
    assert whole["vendi_after"] > 1.1 * whole["vendi_before"]
