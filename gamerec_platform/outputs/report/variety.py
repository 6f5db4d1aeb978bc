"""How much variety a delivery adds to a home."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gamerec_platform.contribution import vendi_of
from gamerec_platform.model.settings import ContributionSettings
from gamerec_platform.steps.stored import embedding_matrix


def added_variety(
    owned: pa.ChunkedArray, delivered: Sequence[pa.ChunkedArray], settings: ContributionSettings
) -> dict[str, float] | None:
    """Return the Vendi scores without and with the delivery, from the same share of each side's embeddings."""
    new = pa.chunked_array([chunk for each in delivered for chunk in each.chunks], owned.type)
    if not len(owned):
        return None
    random, share = np.random.default_rng(settings.seed), min(1, settings.draw_size / (len(owned) + len(new)))
    before, added = (
        side.take(random.choice(len(side), math.ceil(share * len(side)), replace=False)) for side in (owned, new)
    )
    vectors = embedding_matrix(pa.chunked_array(before.chunks + added.chunks, owned.type))
    return {
        "home_samples": len(before),
        "delivery_samples": len(added),
        "vendi_before": vendi_of(vectors[: len(before)], settings.kernel_scale),
        "vendi_after": vendi_of(vectors, settings.kernel_scale),
    }
