"""How much variety a delivery adds to a home."""

import math

import numpy as np
import pyarrow as pa

from gamerec_platform.contribution import common_spacing, evenly_in_time, vendi_of
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.release.samples import Samples
from gamerec_platform.steps.stored import embedding_matrix


def added_variety(owned: Samples, delivered: pa.Table, settings: Settings) -> dict[str, float] | None:
    """Return the Vendi scores without and with the delivery, from frames that are drawn by time from both sides.

    `delivered` has `rgb_embedding` and `stands_for_s`.
    """
    stands_for_s = np.append(owned.table["stands_for_s"], delivered["stands_for_s"])
    is_new = np.arange(len(stands_for_s)) >= len(owned)
    if not len(owned):
        return None
    spacing_s = common_spacing(is_new, stands_for_s, settings.samples)
    rows, scores = evenly_in_time(is_new, stands_for_s / spacing_s), settings.contribution
    random, share = np.random.default_rng(scores.seed), min(1, scores.draw_size / max(len(rows), 1))
    before, added = (
        random.choice(side, math.ceil(share * len(side)), replace=False)
        for side in (rows[~is_new[rows]], rows[is_new[rows]])
    )
    if not len(before):
        return None
    ours = owned[before]
    vectors = np.vstack([ours, embedding_matrix(delivered["rgb_embedding"].take(added - len(owned)), ours.shape[1])])
    return {
        "home_samples": len(before),
        "delivery_samples": len(added),
        "vendi_before": vendi_of(ours, scores.kernel_scale),
        "vendi_after": vendi_of(vectors, scores.kernel_scale),
    }
