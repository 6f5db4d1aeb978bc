"""Follow a stream's lag through a session."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

UNKNOWN = -1  # the state of a block that is given no lag
CHANGE_COST = 4.0  # nats for any change of lag; a jump also pays for the choice among all lags
CHANCE_MARGIN = 1.0  # nats beyond that cost and the best that chance offers in a session of this length
DRIFT_STEP = 3  # frames
SUPPORTING = 1.0  # nats from which a block counts as showing its lag


@dataclass(frozen=True)
class Stretch:
    """Blocks that share a lag, from the first that shows it to the last."""

    start: int
    end: int  # exclusive
    lag: int
    support: float


def follow(support: np.ndarray) -> list[Stretch]:
    """The stretches of the likeliest course of the lag, in order, leaving out those that chance could explain."""
    states = _best_path(support)
    reach = support.shape[1] // 2
    edges = np.flatnonzero(np.diff(states, prepend=UNKNOWN - 1, append=UNKNOWN - 1))
    found = []
    for start, end in pairwise(edges):
        own = support[start:end, states[start]]
        showing = start + np.flatnonzero(own > SUPPORTING)
        if states[start] != UNKNOWN and len(showing):
            found.append(Stretch(int(showing[0]), int(showing[-1]) + 1, int(states[start]) - reach, float(own.sum())))
    return _beyond_chance(found, math.log(support.size) + CHANCE_MARGIN)


def _beyond_chance(stretches: list[Stretch], threshold: float) -> list[Stretch]:
    """Keep what is strong enough, and what is at or next to its lag. The steps of a drift count together."""
    chains: list[list[Stretch]] = []
    for stretch in stretches:
        if chains and 0 < abs(stretch.lag - chains[-1][-1].lag) <= DRIFT_STEP:
            chains[-1].append(stretch)
        else:
            chains.append([stretch])
    strong = [chain for chain in chains if sum(link.support - CHANGE_COST for link in chain) >= threshold]
    sure = {link.lag + step for chain in strong for link in chain for step in (-1, 0, 1)}
    return [stretch for stretch in stretches if stretch.lag in sure]


def _best_path(support: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm over the lags and UNKNOWN, which is the last state and scores 0."""
    blocks, lags = support.shape
    jump_cost = CHANGE_COST + math.log(lags)
    score = np.append(np.full(lags, -jump_cost), 0.0)
    entry_cost = -score
    states = np.arange(lags + 1, dtype=np.int16)
    came_from = np.empty((blocks, lags + 1), np.int16)
    for block in range(blocks):
        leader = score.argmax()
        best = score[leader] - entry_cost
        origin = np.where(score >= best, states, leader)
        np.maximum(best, score, out=best)
        for target, source in ((slice(1, lags), slice(0, lags - 1)), (slice(0, lags - 1), slice(1, lags))):
            crept = score[source] - CHANGE_COST - math.log(2)
            np.copyto(origin[target], states[source], where=crept > best[target])
            np.maximum(best[target], crept, out=best[target])
        best[:lags] += support[block]
        came_from[block], score = origin, best
    path = np.empty(blocks, int)
    state = score.argmax()
    for block in reversed(range(blocks)):
        path[block] = state
        state = came_from[block, state]
    return np.where(path == lags, UNKNOWN, path)
