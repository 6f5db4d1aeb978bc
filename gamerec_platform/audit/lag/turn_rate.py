"""Score how fast the view turns against how fast a log says it should.

This cannot tell neighbouring lags apart. It rules out the distant ones at which a turn of the same shape but another
size happens to lie, and it survives footage too poor to show changes of speed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.audit.lag.channels import Channel
from gamerec_platform.audit.lag.timeline import Timeline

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
