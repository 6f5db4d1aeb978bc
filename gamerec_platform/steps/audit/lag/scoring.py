"""Score a stream against the picture, for each block at each lag, on one scale that can be added up.

The arrays of blocks by lags are most of a long audit's memory, so they are made in parts, or changed in place.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.steps.audit.lag.signals import Channel, Speed, Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.stored import in_parts

MAD_TO_SIGMA = 1.48
RUNS_AT_ONCE = 32


def to_support(likelihood: np.ndarray, options: Options) -> np.ndarray:
    """How much each block speaks for each lag, in nats, against a lag drawn at random.

    A block without signal gives 0 everywhere. However sure, a block gives at most log(lags) for its lag and
    log(wild_share) against the others, so that only several blocks that agree can establish a lag.
    """
    odds = likelihood - likelihood.max(axis=1, keepdims=True)
    mean = np.exp(odds, out=odds).mean(axis=1, keepdims=True)
    odds *= 1 - options.wild_share
    odds /= mean
    return np.log(np.add(odds, options.wild_share, out=odds), out=odds)


def turn_gain(seen: np.ndarray, logged: np.ndarray) -> np.floating:
    """Pixels to a logged unit, from the faster half of the turns."""
    fast = np.abs(logged) >= np.median(np.abs(logged))
    return np.median(seen[fast] / logged[fast])


def turn_rate_likelihood(channels: list[Channel], support: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(blocks, lags): how fast the view turns, against how fast a log says that it should.

    This cannot tell neighbouring lags apart. It rules out distant ones at which a turn of the same shape but another
    size happens to lie. Each channel's gain is taken from the blocks in which `support` favours its best lag.
    """
    likelihood = np.zeros_like(support)
    lag = support.clip(0).sum(axis=0).argmax()
    block, reach = timeline.block, timeline.reach
    for channel in channels:
        seen = timeline.split(channel.seen.values).mean(axis=1, dtype=np.float32)
        logged = _around(channel.logged.values, timeline)
        means = np.convolve(logged, np.ones(block) / block, "valid").astype(np.float32)
        rates = sliding_window_view(means, 2 * reach + 1)[::block]
        known = (support[:, lag] > 0) & np.isfinite(seen) & (np.abs(rates[:, lag]) > 0)
        if known.sum() < timeline.options.min_blocks:
            continue
        ours, theirs = seen[known], rates[known, lag]
        gain = turn_gain(ours, theirs)
        scatter = 2 * np.median(np.abs(ours - gain * theirs)) + 2 * channel.seen.noise
        variance = scatter**2 + (timeline.options.gain_error * seen) ** 2
        for part in in_parts(len(seen)):
            misfit = np.log1p((seen[part, None] - gain * rates[part]) ** 2 / variance[part, None])
            measured = np.isfinite(misfit)
            counts = measured.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)
            typical = np.nansum(misfit, axis=1, keepdims=True) / counts
            likelihood[part] -= timeline.options.turn_samples * np.where(measured, misfit, typical)
    return likelihood


@dataclass(frozen=True)
class Scores:
    likelihood: np.ndarray  # (blocks, lags), log scale
    lively: np.ndarray  # (blocks,): both sides move enough for a match to be expected


def score_channels(channels: list[Channel], timeline: Timeline, may_invert: bool = True) -> Scores:
    total = np.zeros((timeline.blocks, len(timeline.lags)), np.float32)
    seen_lively, log_lively = np.zeros((2, timeline.blocks), bool)
    for channel in channels:
        seen, logged = changes(channel.seen, timeline), changes(channel.logged, timeline)
        if not (seen.any() and logged.any()):
            continue
        total += _likelihood(seen, logged, timeline, may_invert)
        seen_lively |= _is_lively(seen, timeline)
        log_lively |= _is_lively(logged, timeline)
    total += turn_rate_likelihood(
        [channel for channel in channels if channel.is_turn], to_support(total, timeline.options), timeline
    )
    return Scores(total, seen_lively & log_lively)


def changes(speed: Speed, timeline: Timeline) -> np.ndarray:
    """Changes of speed in units of noise. Speeds themselves vary too slowly to tell neighbouring lags apart."""
    changes = np.nan_to_num(np.diff(speed.values, prepend=np.nan) / speed.noise)
    return (timeline.options.spike * np.arcsinh(changes / timeline.options.spike)).astype(np.float32)


def _is_lively(changes: np.ndarray, timeline: Timeline) -> np.ndarray:
    size = np.maximum(np.abs(changes), np.abs(_filter(changes, _coarse_kernel(timeline))))
    return (timeline.split(size) > timeline.options.lively).mean(axis=1) > timeline.options.lively_share


def is_jerky(speed: Speed, timeline: Timeline) -> np.ndarray:
    """By block: its speed changes enough for a match to be expected."""
    return _is_lively(changes(speed, timeline), timeline)


def _likelihood(seen: np.ndarray, logged: np.ndarray, timeline: Timeline, may_invert: bool) -> np.ndarray:
    """(blocks, lags): the log likelihood ratio of a match, with the axis as it is or, if clearly better, inverted.

    The sharp scale pins the frame where the footage is clean, and the coarse one still works where it is not.
    """
    upright, inverted = np.zeros((2, timeline.blocks, len(timeline.lags)), np.float32)
    kernels = np.array([0, 1, -1]), np.ones(1), _coarse_kernel(timeline)
    for kernel, samples in zip(kernels, timeline.options.samples, strict=True):
        for blocks, r in _correlations(_filter(seen, kernel), _filter(logged, kernel), timeline):
            ratio = -samples / 2 * np.log1p((timeline.options.misfit_floor - 1) * r * r)
            upright[blocks] += ratio * (r > 0)
            inverted[blocks] += ratio * (r < 0)
    lead = _persistence(inverted, timeline.options) - _persistence(upright, timeline.options) if may_invert else 0
    is_inverted = lead > timeline.options.inverted_nats
    return inverted if is_inverted else upright


def _coarse_kernel(timeline: Timeline) -> np.ndarray:
    return np.bartlett(2 * max(2, round(timeline.options.coarse_s * timeline.fps)) + 1)


def _filter(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Convolve, leaving noise at its size."""
    return np.convolve(values, (kernel / np.linalg.norm(kernel)).astype(np.float32))[len(kernel) // 2 :][: len(values)]


def _correlations(seen: np.ndarray, logged: np.ndarray, timeline: Timeline) -> Iterator[tuple[slice, np.ndarray]]:
    """Each side's energy has the noise's added to it, so that two specks of noise never correlate well."""
    block, reach = timeline.block, timeline.reach
    ours = timeline.split(seen)
    padded = np.nan_to_num(_around(logged, timeline))
    around = sliding_window_view(padded, block + 2 * reach)[::block]
    theirs = sliding_window_view(around, 2 * reach + 1, axis=1)  # (blocks, frames in a block, lags), not a copy
    energy = np.convolve(padded * padded, np.ones(block, np.float32), "valid") + block
    our_energy, their_energy = (ours * ours).sum(1, keepdims=True) + block, sliding_window_view(energy, 2 * reach + 1)
    for part in in_parts(len(ours)):
        products = np.einsum("bf,bfl->bl", ours[part], theirs[part])
        yield part, products / np.sqrt(their_energy[::block][part] * our_energy[part])


def _around(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """From the first frame at the earliest lag to the last block's end at the latest. NaN beyond the log."""
    rows = np.arange(timeline.lags[0], timeline.blocks * timeline.block + timeline.lags[-1])
    return np.where((rows >= 0) & (rows < len(values)), values.take(rows, mode="clip"), np.float32("nan"))


def _persistence(likelihood: np.ndarray, options: Options) -> float:
    """The support of the best lag in each run of blocks, summed. Chance matches do not keep one lag for long."""
    length, best = options.persistence_blocks, []
    for part in in_parts(len(likelihood), RUNS_AT_ONCE * length):
        support = to_support(likelihood[part], options)
        best.append(np.add.reduceat(support, np.arange(0, len(support), length), axis=0).max(axis=1))
    return float(np.concatenate(best).clip(0).sum())


def spectra(signals: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Of each row at unit length, padded so that no lag wraps around. No teleport may outweigh the rest."""
    largest = [[np.percentile(row[row > 0], 95) if row.any() else 0] for row in np.abs(signals)]
    signals = signals.clip(np.negative(largest), largest).astype(np.float32)
    size = 1 << (signals.shape[1] + 2 * timeline.reach).bit_length()
    return np.fft.rfft(signals / (np.linalg.norm(signals, axis=1, keepdims=True) + 1e-9), size)


def far_lags(seen: list[Speed], logged: list[Speed], timeline: Timeline) -> list[int]:
    """The constant lags at which any motion of the log goes best with any of the view's, over the whole session."""
    reach, kernel = (
        min(round(timeline.options.far_s * timeline.fps) + timeline.reach, timeline.frames),
        _coarse_kernel(timeline),
    )
    ours, theirs = (
        spectra(np.array([np.pad(_filter(changes(speed, timeline), kernel), (0, reach)) for speed in side]), timeline)
        for side in (seen, logged)
    )
    lags = np.arange(-reach, reach + 1)
    fit = sum(np.fft.irfft(own.conj() * other)[lags] ** 2 for own in ours for other in theirs)
    fit = fit / (timeline.frames - np.abs(lags)).clip(timeline.frames / 4)  # less overlap leaves less to add up
    found = [0]
    for _ in range(timeline.options.far_candidates):
        fit[np.abs(lags - found[-1]) <= timeline.reach] = 0
        found.append(int(lags[fit.argmax()]))
    return [lag for lag in found[1:] if abs(lag) < reach]
