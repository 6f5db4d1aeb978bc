"""Follow a stream's lag through a session, from each block's support for each lag."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from gamerec_platform.model.columns import flags_in
from gamerec_platform.steps.audit.lag.scoring import Scores, far_lags, to_support
from gamerec_platform.steps.audit.lag.signals import Motion, Speed, Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.verdicts import Window

UNKNOWN = -1  # the state of a block that is given no lag


@dataclass(frozen=True)
class Stretch:
    """Blocks that share a lag, from the first that shows it to the last."""

    start: int
    end: int  # exclusive
    lag: int
    support: float


def best_stretches(
    support: np.ndarray, lags: np.ndarray, options: Options, cuts: np.ndarray | None = None
) -> list[Stretch]:
    """The likeliest account of a table of blocks by hypotheses, in order."""
    states, found = _best_path(support, options.change_nats, np.zeros(len(support), bool) if cuts is None else cuts), []
    for start, end in pairwise(np.flatnonzero(np.diff(states, prepend=UNKNOWN - 1, append=UNKNOWN - 1))):
        own = support[start:end, states[start]]
        showing = start + np.flatnonzero(own > options.showing_nats)
        if states[start] != UNKNOWN and len(showing):
            found.append(Stretch(int(showing[0]), int(showing[-1]) + 1, int(lags[states[start]]), float(own.sum())))
    return found


def _best_path(support: np.ndarray, change_nats: float, cuts: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm over the lags and UNKNOWN, which is the last state and scores 0.

    A recorder often restarts at a cut, so there any lag is as cheap to reach as a neighbouring one.
    """
    blocks, lags = support.shape
    creep_cost = change_nats + math.log(2)
    entry_costs = [np.append(np.full(lags, cost), 0.0) for cost in (change_nats + math.log(lags), creep_cost)]
    score, states = -entry_costs[0], np.arange(lags + 1, dtype=np.int16)
    came_from = np.empty((blocks, lags + 1), np.int16)
    for block in range(blocks):
        leader = score.argmax()
        best = score[leader] - entry_costs[int(cuts[block])]
        origin = np.where(score >= best, states, leader)
        np.maximum(best, score, out=best)
        for target, source in ((slice(1, lags), slice(0, lags - 1)), (slice(0, lags - 1), slice(1, lags))):
            crept = score[source] - creep_cost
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


def _beyond_chance(stretches: list[Stretch], threshold: float, options: Options) -> list[Stretch]:
    """Keep what is strong enough, and what is at or next to its lag. The steps of a drift count together."""
    chains: list[list[Stretch]] = []
    for stretch in stretches:
        if chains and 0 < abs(stretch.lag - chains[-1][-1].lag) <= options.drift_step:
            chains[-1].append(stretch)
        else:
            chains.append([stretch])
    strong = [chain for chain in chains if sum(link.support - options.change_nats for link in chain) >= threshold]
    sure = {link.lag + step for chain in strong for link in chain for step in (-1, 0, 1)}
    return [stretch for stretch in stretches if stretch.lag in sure]


@dataclass(frozen=True)
class LagEstimate:
    timeline: Timeline
    support: np.ndarray  # (blocks, lags)
    lively: np.ndarray
    stretches: list[Stretch]
    is_elsewhere: np.ndarray  # The blocks that agree on another lag, if too weakly to prove it.
    may_match: bool  # Some stretch beats chance, even if it is too rare to give a lag.

    @classmethod
    def of(cls, scores: Scores, timeline: Timeline) -> "LagEstimate":
        options, support = timeline.options, to_support(scores.likelihood, timeline.options)
        found = best_stretches(support, timeline.lags, options, timeline.cuts)
        stretches = _beyond_chance(found, math.log(support.size) + options.showing_nats, options)
        weak = flags_in(timeline.blocks, [(each.start, each.end) for each in set(found) - set(stretches)])
        estimate = cls(timeline, support, scores.lively, stretches, weak, bool(stretches))
        # Two unrelated sessions can hold a few seconds of much the same turns and steps.
        is_rare = estimate.showing.sum() < options.coincident_share * scores.lively.sum()
        is_weak = all(stretch.support < options.beyond_coincidence_nats for stretch in stretches)
        return replace(estimate, stretches=[]) if is_rare and is_weak else estimate

    @cached_property
    def block_lags(self) -> np.ndarray:
        """Each block's lag, NaN outside the stretches."""
        lags = np.full(self.timeline.blocks, np.nan)
        for stretch in self.stretches:
            lags[stretch.start : stretch.end] = stretch.lag
        return lags

    @property
    def likely_lags(self) -> np.ndarray:
        """A lag for every block: the usual one where none was found."""
        return np.nan_to_num(self.block_lags, nan=self.lag or 0).astype(int)

    def support_for(self, lags: np.ndarray | int) -> np.ndarray:
        columns = np.clip(lags - self.timeline.lags[0], 0, len(self.timeline.lags) - 1)
        return self.support[np.arange(self.timeline.blocks), columns]

    @cached_property
    def fit(self) -> np.ndarray:
        """Each block's support for its own lag, 0 outside the stretches."""
        return self.support_for(np.nan_to_num(self.block_lags).astype(int)) * np.isfinite(self.block_lags)

    @property
    def loose_fit(self) -> np.ndarray:
        """Each block's best support for its likely lag or one beside it."""
        return np.max([self.support_for(self.likely_lags + step) for step in (-1, 0, 1)], axis=0)

    @cached_property
    def showing(self) -> np.ndarray:
        """The blocks that show their lag."""
        return self.fit > self.timeline.options.showing_nats

    @cached_property
    def lag(self) -> int | None:
        """The lag that most blocks show."""
        counts = Counter(self.block_lags[self.showing].astype(int).tolist())
        return counts.most_common(1)[0][0] if counts else None

    @property
    def drifts(self) -> bool:
        """Whether the lag creeps, with seven steps one way for each step back."""
        steps = np.diff([lag for lag, _ in groupby(stretch.lag for stretch in self.stretches)])
        return len(steps) >= self.timeline.options.drift_lags - 1 and abs(steps.sum()) >= 0.75 * np.abs(steps).sum()

    @property
    def is_steady(self) -> bool:
        off = np.abs(self.block_lags[self.showing] - self.lag)
        return bool(off.max() <= 1 and (off == 0).mean() >= self.timeline.options.steady_share) and not self.drifts

    @property
    def explains_little(self) -> bool:
        return 2 * self.showing.sum() <= self.lively.sum()

    @property
    def measured_share(self) -> float:
        """The share of the session in or next to a block that shows its lag."""
        return float(self.timeline.spread(np.convolve(self.showing, np.ones(3))[1:-1] > 0).mean())

    @property
    def strength(self) -> float:
        return sum(stretch.support for stretch in self.stretches)

    def windows(self) -> list[Window]:
        length = math.ceil(self.timeline.options.window_s / self.timeline.block_s - 1e-3)
        return [self._window(slice(start, start + length)) for start in range(0, self.timeline.blocks, length)]

    def _window(self, blocks: slice) -> Window:
        frames = self.timeline.span(blocks.start, blocks.stop)
        lags, fit = self.block_lags[blocks], self.fit[blocks]
        totals = {lag: fit[lags == lag].sum() for lag in np.unique(lags[self.showing[blocks]])}
        lag = max(totals, key=totals.__getitem__, default=None)
        if lag is None or totals[lag] <= 0:
            return Window(*frames, None, 0.0)
        return Window(
            *frames, int(lag), round(float(totals[lag] / (totals[lag] + self.timeline.options.clear_nats)), 3)
        )


def search(
    score: Callable[[Timeline], Scores], views: list[Motion], logged: list[Speed], timeline: Timeline
) -> LagEstimate:
    """Near zero first. Where that leaves most of the motion unexplained, around the likeliest far lags too."""
    near = best = LagEstimate.of(score(timeline), timeline)
    if logged and near.explains_little:
        for centre in far_lags([speed for view in views for speed in view[:4]], logged, timeline):
            far = LagEstimate.of(score(around := replace(timeline, centre=centre)), around)
            if far.strength > max(timeline.options.beyond_coincidence_nats, 2 * near.strength, best.strength):
                best = far
    return best
