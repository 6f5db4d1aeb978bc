"""Score a stream against the picture, for each block at each lag, on one scale that can be added up."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.steps.audit.lag.signals import (
    Channel,
    Motion,
    Speed,
    Timeline,
    column,
    depth_channels,
    flow_motion,
)

WILD_SHARE = 0.1  # of blocks that point at a wrong lag, however sure they look


def to_support(likelihood: np.ndarray) -> np.ndarray:
    """How much each block speaks for each lag, in nats, against a lag drawn at random.

    A block without signal gives 0 everywhere. However sure, a block gives at most log(lags) for its lag and
    log(WILD_SHARE) against the others, so that only several blocks that agree can establish a lag.
    """
    odds = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
    return np.log(WILD_SHARE + (1 - WILD_SHARE) * odds / odds.mean(axis=1, keepdims=True))


# Score how fast the view turns against how fast a log says it should.
# This cannot tell neighbouring lags apart. It rules out the distant ones at which a turn of the same shape but another
# size happens to lie, and it survives footage too poor to show changes of speed.
WEIGHT = 1.3  # about one independent sample a block
MIN_BLOCKS = 5  # to take the gain from
GAIN_ERROR = 0.2  # steps add to a turn, and zooming in magnifies it


def turn_gain(seen: np.ndarray, logged: np.ndarray) -> np.floating:
    """Pixels to a logged unit, from the faster half of the turns."""
    fast = np.abs(logged) >= np.median(np.abs(logged))
    return np.median(seen[fast] / logged[fast])


def turn_rate_likelihood(channels: list[Channel], support: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(blocks, lags). Each channel's gain is taken from the blocks in which `support` favours its best lag."""
    likelihood = np.zeros_like(support)
    lag = support.clip(0).sum(axis=0).argmax()
    block, reach = timeline.block, timeline.reach
    for channel in channels:
        seen = timeline.split(channel.seen.values).mean(axis=1, dtype=np.float32)
        logged = np.pad(timeline.split(channel.logged.values).ravel(), reach, constant_values=np.nan)
        means = np.convolve(logged, np.ones(block) / block, "valid").astype(np.float32)
        rates = sliding_window_view(means, 2 * reach + 1)[::block]
        known = (support[:, lag] > 0) & np.isfinite(seen) & (np.abs(rates[:, lag]) > 0)
        if known.sum() < MIN_BLOCKS:
            continue
        ours, theirs = seen[known], rates[known, lag]
        gain = turn_gain(ours, theirs)
        variance = (2 * np.median(np.abs(ours - gain * theirs)) + 2 * channel.seen.noise) ** 2 + (
            GAIN_ERROR * seen
        ) ** 2
        misfit = np.log1p((seen[:, None] - gain * rates) ** 2 / variance[:, None])
        measured = np.isfinite(misfit)
        typical = np.nansum(misfit, axis=1, keepdims=True) / measured.sum(axis=1, keepdims=True, dtype=np.float32).clip(
            1
        )
        likelihood -= WEIGHT * np.where(measured, misfit, typical)
    return likelihood


# Score a stream's motion against the view's, for each block at each lag.
COARSE_S = 0.06  # smoothing over this long removes the jitter of polling and frame pacing
SAMPLES = (3.0, 5.0, 3.0)  # independent ones that a block is worth at the sharp, the fine and the coarse scale
SPIKE = 20.0  # times the noise: a larger change is compressed, so that one collision does not decide a block
MISFIT_FLOOR = 0.02  # no match is trusted to be closer than this share of the variance
LIVELY = 4.0  # times the noise: a change of speed that the other stream must show
LIVELY_SHARE = 0.25  # of a block's steps
PERSISTENCE_BLOCKS = 15
INVERSION_MARGIN = 3.0  # nats by which an inverted axis must fit better


@dataclass(frozen=True)
class Scores:
    likelihood: np.ndarray  # (blocks, lags), log scale
    lively: np.ndarray  # (blocks,): both sides move enough for a match to be expected


def score_channels(channels: list[Channel], timeline: Timeline, may_invert: bool = True) -> Scores:
    total = np.zeros((timeline.blocks, len(timeline.lags)), np.float32)
    seen_lively, log_lively = np.zeros((2, timeline.blocks), bool)
    for channel in channels:
        seen, logged = _changes(channel.seen), _changes(channel.logged)
        if not (seen.any() and logged.any()):
            continue
        upright, inverted = _likelihoods(seen, logged, timeline)
        is_inverted = may_invert and _persistence(inverted) > _persistence(upright) + INVERSION_MARGIN
        total += inverted if is_inverted else upright
        seen_lively |= _is_lively(seen, timeline)
        log_lively |= _is_lively(logged, timeline)
    total += turn_rate_likelihood([channel for channel in channels if channel.is_turn], to_support(total), timeline)
    return Scores(total, seen_lively & log_lively)


def _changes(speed: Speed) -> np.ndarray:
    """Changes of speed in units of noise. Speeds themselves vary too slowly to tell neighbouring lags apart."""
    changes = np.nan_to_num(np.diff(speed.values, prepend=np.nan) / speed.noise)
    return (SPIKE * np.arcsinh(changes / SPIKE)).astype(np.float32)


def _is_lively(changes: np.ndarray, timeline: Timeline) -> np.ndarray:
    size = np.maximum(np.abs(changes), np.abs(_filter(changes, _coarse_kernel(timeline))))
    return (timeline.split(size) > LIVELY).mean(axis=1) > LIVELY_SHARE


def _likelihoods(seen: np.ndarray, logged: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(2, blocks, lags): the log likelihood ratio of a match, with the axis as it is and inverted.

    The sharp scale pins the frame where the footage is clean, and the coarse one still works where it is not.
    """
    both = np.zeros((2, timeline.blocks, len(timeline.lags)), np.float32)
    for kernel, samples in zip((np.array([0, 1, -1]), np.ones(1), _coarse_kernel(timeline)), SAMPLES, strict=True):
        r = _correlate(_filter(seen, kernel), _filter(logged, kernel), timeline)
        ratio = -samples / 2 * np.log1p((MISFIT_FLOOR - 1) * r * r)
        both[0] += ratio * (r > 0)
        both[1] += ratio * (r < 0)
    return both


def _coarse_kernel(timeline: Timeline) -> np.ndarray:
    return np.bartlett(2 * max(2, round(COARSE_S * timeline.fps)) + 1)


def _filter(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Convolve, leaving noise at its size."""
    return np.convolve(values, (kernel / np.linalg.norm(kernel)).astype(np.float32))[len(kernel) // 2 :][: len(values)]


def _correlate(seen: np.ndarray, logged: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Each side's energy has the noise's added to it, so that two specks of noise never correlate well."""
    block, reach = timeline.block, timeline.reach
    ours = timeline.split(seen)
    padded = np.pad(timeline.split(logged).ravel(), reach)
    around = sliding_window_view(padded, block + 2 * reach)[::block]
    theirs = sliding_window_view(around, 2 * reach + 1, axis=1)  # (blocks, frames in a block, lags), not a copy
    energy = np.convolve(padded * padded, np.ones(block, np.float32), "valid") + block
    energies = sliding_window_view(energy, 2 * reach + 1)[::block] * ((ours * ours).sum(1, keepdims=True) + block)
    return np.einsum("bf,bfl->bl", ours, theirs) / np.sqrt(energies)


def _persistence(likelihood: np.ndarray) -> float:
    """The support of the best lag in each run of blocks, summed. Chance matches do not keep one lag for long."""
    pooled = np.add.reduceat(to_support(likelihood), np.arange(0, len(likelihood), PERSISTENCE_BLOCKS), axis=0)
    return float(pooled.max(axis=1).clip(0).sum())


# Turn the scan's picture-to-depth scores into likelihoods.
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
