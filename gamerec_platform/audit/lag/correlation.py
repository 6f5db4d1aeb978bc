"""Score a stream's motion against the view's, for each block at each lag."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.audit.lag.channels import Channel
from gamerec_platform.audit.lag.motion import Speed
from gamerec_platform.audit.lag.support import to_support
from gamerec_platform.audit.lag.timeline import Timeline
from gamerec_platform.audit.lag.turn_rate import turn_rate_likelihood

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
