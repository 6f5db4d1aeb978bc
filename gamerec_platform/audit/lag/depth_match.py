"""Turn the scan's picture-to-depth scores into likelihoods."""

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.correlation import Scores
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.timeline import column

SURE_Z = 5.0  # a higher peak is scaled down to this, so that a broad one never seems to single out a lag
COSINE_NOISE = 0.002  # the least spread that a block's mean cosine has by chance
CHANGING_SHARE = 0.02  # of the depth map's pixels


def score_depth(evidence: dict[str, pa.Table], scene: Scene, shift: int) -> Scores:
    timeline = scene.timeline
    lags = len(timeline.lags)
    cosines = np.zeros((timeline.blocks, lags), np.float32)
    if (table := evidence.get("depth_scores")) is not None and len(table):
        codes = table["scores"].combine_chunks().flatten().to_numpy().reshape(len(table), lags)
        blocks = table["start_frame"].to_numpy() // timeline.block
        inside = blocks < timeline.blocks
        cosines[blocks[inside]] = (codes * table["scale"].to_numpy()[:, None])[inside]
    z = cosines / (1.48 * np.median(np.abs(cosines), axis=1, keepdims=True) + COSINE_NOISE)
    z *= SURE_Z / np.maximum(z.max(axis=1, keepdims=True), SURE_Z)
    likelihood = shifted(z.clip(0) ** 2 / 2, shift, 0)
    changing = depth_steps(evidence, "changed_share", timeline.frames, shift) > CHANGING_SHARE
    return Scores(likelihood, timeline.split(changing & scene.moving).mean(axis=1) > 0.5)


def depth_steps(evidence: dict[str, pa.Table], name: str, frames: int, shift: int) -> np.ndarray:
    """A column of the depth table, with element k covering frame k to k + 1 once depth is shifted."""
    return shifted(column(evidence.get("depth", pa.table({})), name, frames), shift + 1, np.nan)


def shifted(values: np.ndarray, shift: int, fill: float) -> np.ndarray:
    """Move element k + `shift` of the last axis to k."""
    source = np.arange(values.shape[-1]) + shift
    return np.where((source >= 0) & (source < len(source)), values.take(source, axis=-1, mode="clip"), fill)
