"""The samples that maps and scores are made from."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.steps.declaration import EMBEDDINGS, Member


def embedded_samples(members: Sequence[Member]) -> pa.Table:
    """Return the EMBEDDED_SAMPLES of these sessions, without the blank ones."""
    parts = [EMBEDDED_SAMPLES.empty_table()]
    for member in members:
        is_blank = member.outputs["frame_samples"].table("samples", ["is_blank"])["is_blank"]
        vectors = member.outputs[EMBEDDINGS].table(EMBEDDINGS).filter(pc.invert(is_blank))
        parts.append(conform(EMBEDDED_SAMPLES, vectors, title=member.record.settings.title))
    return pa.concat_tables(parts)
