"""Score a log against the picture's motion, for each block at each lag."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import convolve1d

from gamerec_platform.audit.lag.channels import Channel
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.support import to_support
from gamerec_platform.audit.lag.timeline import Timeline

PICTURE_NOISE_PX = 0.02  # the tracker's error on clean footage
COARSE_S = 0.06  # smoothing over this long removes the jitter of polling and frame pacing
INDEPENDENT_SAMPLES = (6.0, 3.0)  # in a block, at the fine and at the coarse scale
MISFIT_FLOOR = 0.02  # no match is trusted to be closer than this share of the variance
LIVELY = 4.0  # times the noise: a change of speed that the other stream must show
INVERSION_MARGIN = 3.0  # nats by which an inverted axis must fit better


@dataclass(frozen=True)
class Scores:
    likelihood: np.ndarray  # (blocks, lags), log scale
    lively: np.ndarray  # (blocks,): both streams move enough for a match to be expected
    inverted: tuple[str, ...] = ()  # channels that run against their convention


def score_channels(channels: list[Channel], scene: Scene, may_invert: bool = True) -> Scores:
    timeline = scene.timeline
    total = np.zeros((timeline.blocks, len(timeline.lags)), np.float32)
    seen_lively, log_lively = np.zeros((2, timeline.blocks), bool)
    inverted = []
    for channel in channels:
        seen, logged = _changes(channel.seen, PICTURE_NOISE_PX), _changes(channel.logged, channel.noise)
        if not logged.any():
            continue
        upright, flipped = _likelihoods(seen, logged, timeline)
        if may_invert and _persistence(flipped) > _persistence(upright) + INVERSION_MARGIN:
            upright = flipped
            inverted.append(channel.name)
        total += upright
        seen_lively |= _is_lively(seen, timeline)
        log_lively |= _is_lively(logged, timeline)
    return Scores(total, seen_lively & log_lively & (timeline.split(scene.moving).mean(axis=1) > 0.5), tuple(inverted))


def _changes(speed: np.ndarray, noise: float) -> np.ndarray:
    """Changes of speed in units of noise. Speeds themselves vary too slowly to tell neighbouring lags apart."""
    return np.nan_to_num(np.diff(speed, prepend=np.nan) / noise).astype(np.float32)


def _is_lively(changes: np.ndarray, timeline: Timeline) -> np.ndarray:
    return (np.abs(timeline.split(changes)) > LIVELY).mean(axis=1) > 0.25


def _likelihoods(seen: np.ndarray, logged: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(2, blocks, lags): the log likelihood ratio of a match, with the axis as it is and inverted."""
    kernel = np.bartlett(2 * max(2, round(COARSE_S * timeline.fps)) + 1)
    smooth = [convolve1d(values, kernel / np.linalg.norm(kernel), mode="constant") for values in (seen, logged)]
    both = np.zeros((2, timeline.blocks, len(timeline.lags)), np.float32)
    for (ours, theirs), samples in zip(((seen, logged), smooth), INDEPENDENT_SAMPLES, strict=True):
        r = _correlate(ours, theirs, timeline)
        ratio = -samples / 2 * np.log1p((MISFIT_FLOOR - 1) * r * r)
        both[0] += ratio * (r > 0)
        both[1] += ratio * (r < 0)
    return both


def _correlate(seen: np.ndarray, logged: np.ndarray, timeline: Timeline) -> np.ndarray:
    block, reach = timeline.block, timeline.reach
    ours = timeline.split(seen)
    padded = np.pad(timeline.split(logged).ravel(), reach)
    around = sliding_window_view(padded, block + 2 * reach)[::block]
    theirs = sliding_window_view(around, 2 * reach + 1, axis=1)  # (blocks, frames in a block, lags), not a copy
    energy = np.einsum("bfl,bfl->bl", theirs, theirs) + block
    return np.einsum("bf,bfl->bl", ours, theirs) / np.sqrt(energy * ((ours * ours).sum(1, keepdims=True) + block))


def _persistence(likelihood: np.ndarray) -> float:
    """The support of the best lag in each run of blocks, summed. Chance matches do not keep one lag for long."""
    pooled = np.add.reduceat(to_support(likelihood), np.arange(0, len(likelihood), 15), axis=0)
    return float(pooled.max(axis=1).clip(0).sum())
