"""Seeded EMBEDDED_SAMPLES whose structure is known."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.steps.release.samples import Samples


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def cluster(seed, count, *, centre=None, spread=0.4, width=64):
    """Vectors around the direction that `centre` seeds. At the default spread their cosines are near 0.86."""
    middle = np.random.default_rng([0, seed if centre is None else centre]).normal(size=width)
    return unit(middle + spread * np.random.default_rng([1, seed]).normal(size=(count, width)))


def session(session_id, title, rgb, depth=None, frames=None, stands_for_s=10.0):
    columns = {"frame": 300 * np.arange(len(rgb)) if frames is None else frames, "rgb_embedding": list(rgb)}
    if depth is not None:
        columns["depth_embedding"] = list(depth)
    return conform(EMBEDDED_SAMPLES, columns, session_id=session_id, title=title, stands_for_s=stands_for_s)


def one_session_a_title(**rgb_by_title):
    return pa.concat_tables(session(f"{title}-1", title, rgb) for title, rgb in rgb_by_title.items())


def as_samples(table):
    return Samples(table, lambda name, columns: table.filter(pc.field("session_id") == name).select(columns))


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))
