"""The samples that maps and scores are made from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.contribution import common_spacing
from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.model.settings import SampleSettings
from gamerec_platform.steps.declaration import AUDIT, EMBEDDINGS, Member


def embedded_samples(members: Sequence[Member]) -> pa.Table:
    """Return the EMBEDDED_SAMPLES of these sessions, without the blank ones."""
    parts = [EMBEDDED_SAMPLES.empty_table()]
    for member in members:
        is_blank = member.outputs["frame_samples"].table("samples", ["is_blank"])["is_blank"]
        vectors = member.outputs[EMBEDDINGS].table(EMBEDDINGS).filter(pc.invert(is_blank))
        stands_for_s = _kept_s(member) / max(len(is_blank), 1)
        parts.append(conform(EMBEDDED_SAMPLES, vectors, title=member.record.settings.title, stands_for_s=stands_for_s))
    return pa.concat_tables(parts)


def _kept_s(member: Member) -> float:
    (audit,) = member.outputs[AUDIT].table("audits", ["sync_status", "duration_s", "aligned_s"]).to_pylist()
    return float(audit["aligned_s" if audit["sync_status"] == "partial" else "duration_s"])


def at_one_density(samples: pa.Table, group: str, sampling: SampleSettings) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each sample's value in the column `group`, its share of the common spacing, and that spacing."""
    groups, stands_for_s = samples[group].to_numpy().astype(str), samples["stands_for_s"].to_numpy()
    spacing_s = common_spacing(groups, stands_for_s, sampling)
    return groups, stands_for_s / spacing_s, spacing_s
