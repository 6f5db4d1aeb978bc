"""Turn the scan's picture-to-depth scores into likelihoods."""

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.channels import depth_channels
from gamerec_platform.audit.lag.correlation import Scores, score_channels
from gamerec_platform.audit.lag.motion import Motion, flow_motion
from gamerec_platform.audit.lag.timeline import Timeline, column

CHANCE_Z = 1.5  # chance peaks are higher than a normal law has them, so this much of any peak is not counted
SURE_Z = 7.0  # a higher peak is scaled down to this, so that a broad one never seems to single out a lag
MAD_TO_SIGMA = 1.48
COSINE_NOISE = 0.002  # the least spread that a block's mean cosine has by chance


def score_depth(evidence: dict[str, pa.Table], views: list[Motion], timeline: Timeline, shift: int) -> Scores:
    """Edges and camera motion are separate witnesses, so their log likelihoods add up."""
    own = flow_motion(*(depth_steps(evidence, name, timeline.frames, shift) for name in ("shift_x", "shift_y", "zoom")))
    channels = [channel for view in views for channel in depth_channels(own, view)]
    motion = score_channels(channels, timeline, may_invert=False)
    edges = shifted(_edge_likelihood(evidence, timeline), shift, 0)
    changing = depth_steps(evidence, "is_held", timeline.frames, shift) == 0
    return Scores(motion.likelihood + edges, motion.lively & timeline.split(changing).any(axis=1))


def _edge_likelihood(evidence: dict[str, pa.Table], timeline: Timeline) -> np.ndarray:
    lags = len(timeline.lags)
    cosines = np.zeros((timeline.blocks, lags), np.float32)
    if (table := evidence.get("depth_scores")) is not None and len(table):
        codes = table["scores"].combine_chunks().flatten().to_numpy().reshape(len(table), lags)
        blocks = table["start_frame"].to_numpy() // timeline.block
        inside = blocks < timeline.blocks
        cosines[blocks[inside]] = (codes * table["scale"].to_numpy()[:, None])[inside]
    z = cosines / (MAD_TO_SIGMA * np.median(np.abs(cosines), axis=1, keepdims=True) + COSINE_NOISE)
    z *= SURE_Z / np.maximum(z.max(axis=1, keepdims=True), SURE_Z)
    return (z - CHANCE_Z).clip(0) ** 2 / 2


def depth_steps(evidence: dict[str, pa.Table], name: str, frames: int, shift: int) -> np.ndarray:
    """A column of the depth table, with element k covering frame k to k + 1 once depth is shifted."""
    return shifted(column(evidence.get("depth", pa.table({})), name, frames), shift + 1, np.nan)


def shifted(values: np.ndarray, shift: int, fill: float) -> np.ndarray:
    """Move element k + `shift` of the last axis to k."""
    source = np.arange(values.shape[-1]) + shift
    return np.where((source >= 0) & (source < len(source)), values.take(source, axis=-1, mode="clip"), fill)
