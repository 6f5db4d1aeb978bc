import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.report.variety import added_variety


def footage(seed, seconds, every_s):
    """Its look wanders, so that frames which lie close together are alike."""
    looks = 8 + np.cumsum(np.random.default_rng(seed).normal(0, 0.1, (seconds, 64)), axis=0)
    vectors = looks[every_s // 2 :: every_s].astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return pa.table({"rgb_embedding": list(vectors), "stands_for_s": np.full(len(vectors), float(every_s))})


def test_cutting_a_delivery_into_short_sessions_adds_no_variety():
    whole, cut = (added_variety(footage(0, 3000, 10), footage(1, 1000, every_s), Settings()) for every_s in (10, 1))
    assert whole["delivery_samples"] == cut["delivery_samples"] == 100
    assert cut["vendi_after"] == pytest.approx(whole["vendi_after"], rel=0.01)
    assert whole["vendi_after"] > 1.1 * whole["vendi_before"]
