"""A stream's lag over time, with the evidence behind it, and what a measurement returns."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from gamerec_platform.model.findings import Finding
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.scoring import Scores, to_support
from gamerec_platform.steps.audit.lag.signals import Timeline


@dataclass(frozen=True)
class Tolerances:
    """All include their ends. A stream outside its tolerance for less than `slip_s` only draws a warning."""

    depth_frames: int = 1
    pose_frames: int = 1
    input_early_ms: float = 150
    input_late_frames: int = 1
    slip_s: float = 5.0

    def limits(self, stream: str, fps: float) -> tuple[int, int]:
        """The earliest and the latest lag allowed, in frames."""
        if stream == "input":
            # A rate taken from timestamps is never exact, and 59.999 fps must not cost a frame of tolerance.
            return -math.floor(self.input_early_ms / 1000 * fps + 1e-3), self.input_late_frames
        frames = self.depth_frames if stream == "depth" else self.pose_frames
        return -frames, frames


@dataclass(frozen=True)
class Window:
    start_frame: int
    end_frame: int  # exclusive
    lag_frames: int | None
    confidence: float  # 0 to 1


@dataclass(frozen=True)
class Fault:
    """The finding has the frames in which it was seen. `start` and `end` take in all that it may reach."""

    finding: Finding
    start: int
    end: int
    lag: int | None = None
    cause: str | None = None  # where it has a closer name than the finding's code


@dataclass(frozen=True)
class Judgement:
    """The outcome of one check of one stream."""

    faults: list[Fault] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # that prove no fault
    is_in_doubt: bool = False  # the stream cannot be vouched for


def lag_text(lag: int, fps: float) -> str:
    if lag == 0:
        return "on time"
    frames = "1 frame" if abs(lag) == 1 else f"{abs(lag)} frames"
    return f"{frames} ({abs(lag) / fps * 1000:.0f} ms) {'late' if lag > 0 else 'early'}"


def span_text(start: int, end: int, fps: float) -> str:
    return f"from {clock_text(start / fps)} to {clock_text(end / fps)} (frames {start} to {end - 1})"


def clock_text(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


# Follow a stream's lag through a session.
UNKNOWN = -1  # the state of a block that is given no lag


@dataclass(frozen=True)
class Stretch:
    """Blocks that share a lag, from the first that shows it to the last."""

    start: int
    end: int  # exclusive
    lag: int
    support: float


def follow(support: np.ndarray, lags: np.ndarray) -> list[Stretch]:
    """The stretches of the likeliest estimate of the lag, in order, leaving out those that chance could explain."""
    states = _best_path(support)
    edges = np.flatnonzero(np.diff(states, prepend=UNKNOWN - 1, append=UNKNOWN - 1))
    found = []
    for start, end in pairwise(edges):
        own = support[start:end, states[start]]
        showing = start + np.flatnonzero(own > tuning.SUPPORTING)
        if states[start] != UNKNOWN and len(showing):
            found.append(Stretch(int(showing[0]), int(showing[-1]) + 1, int(lags[states[start]]), float(own.sum())))
    return _beyond_chance(found, math.log(support.size) + tuning.SUPPORTING)


def _beyond_chance(stretches: list[Stretch], threshold: float) -> list[Stretch]:
    """Keep what is strong enough, and what is at or next to its lag. The steps of a drift count together."""
    chains: list[list[Stretch]] = []
    for stretch in stretches:
        if chains and 0 < abs(stretch.lag - chains[-1][-1].lag) <= tuning.DRIFT_STEP:
            chains[-1].append(stretch)
        else:
            chains.append([stretch])
    strong = [chain for chain in chains if sum(link.support - tuning.CHANGE_COST for link in chain) >= threshold]
    sure = {link.lag + step for chain in strong for link in chain for step in (-1, 0, 1)}
    return [stretch for stretch in stretches if stretch.lag in sure]


def _best_path(support: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm over the lags and UNKNOWN, which is the last state and scores 0."""
    blocks, lags = support.shape
    jump_cost = tuning.CHANGE_COST + math.log(lags)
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
            crept = score[source] - tuning.CHANGE_COST - math.log(2)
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


# A stream's lag over time, with the evidence behind it.


@dataclass(frozen=True)
class LagEstimate:
    timeline: Timeline
    support: np.ndarray  # (blocks, lags)
    lively: np.ndarray
    stretches: list[Stretch]

    @classmethod
    def of(cls, scores: Scores, timeline: Timeline) -> "LagEstimate":
        support = to_support(scores.likelihood)
        estimate = cls(timeline, support, scores.lively, follow(support, timeline.lags))
        return replace(estimate, stretches=[]) if estimate._is_coincidence() else estimate

    def _is_coincidence(self) -> bool:
        """Two unrelated sessions can hold a few seconds of much the same turns and steps."""
        rare = self.showing.sum() < tuning.COINCIDENT_SHARE * self.lively.sum()
        return rare and all(stretch.support < tuning.BEYOND_COINCIDENCE for stretch in self.stretches)

    @cached_property
    def block_lags(self) -> np.ndarray:
        """Each block's lag, NaN outside the stretches."""
        lags = np.full(self.timeline.blocks, np.nan)
        for stretch in self.stretches:
            lags[stretch.start : stretch.end] = stretch.lag
        return lags

    @cached_property
    def fit(self) -> np.ndarray:
        """Each block's support for its own lag, 0 outside the stretches."""
        fit = np.zeros(self.timeline.blocks)
        for stretch in self.stretches:
            fit[stretch.start : stretch.end] = self.support_for(stretch.lag)[stretch.start : stretch.end]
        return fit

    @cached_property
    def showing(self) -> np.ndarray:
        """The blocks that show their lag."""
        return self.fit > tuning.SUPPORTING

    @cached_property
    def lag(self) -> int | None:
        """The lag that most blocks show."""
        counts = Counter(self.block_lags[self.showing].astype(int).tolist())
        return counts.most_common(1)[0][0] if counts else None

    @cached_property
    def rivals(self) -> list[int]:
        """The lags next to `lag` that fit about as well as it does."""
        if self.lag is None:
            return []
        blocks = self.block_lags == self.lag
        neighbours = (lag for lag in (self.lag - 1, self.lag + 1) if lag in self.timeline.lags)
        return [lag for lag in neighbours if (self.fit - self.support_for(lag))[blocks].sum() < tuning.CLEAR]

    @property
    def measured_share(self) -> float:
        """The share of the session in or next to a block that shows its lag."""
        return float(self.timeline.spread(np.convolve(self.showing, np.ones(3))[1:-1] > 0).mean())

    @property
    def strength(self) -> float:
        return sum(stretch.support for stretch in self.stretches)

    @property
    def is_faint(self) -> bool:
        """Far from zero, where there are many lags to choose from, a coincidence can give as much."""
        is_far = abs(self.lag or 0) > tuning.HALF * tuning.SEARCH_S * self.timeline.fps
        return is_far and self.strength < tuning.HALF * tuning.BEYOND_COINCIDENCE

    @property
    def likely_lags(self) -> np.ndarray:
        """A lag for every block: the usual one where none was found."""
        return np.nan_to_num(self.block_lags, nan=self.lag or 0).astype(int)

    def support_for(self, lag: int) -> np.ndarray:
        return self.support[:, lag - self.timeline.lags[0]]

    def windows(self) -> list[Window]:
        length = math.ceil(tuning.WINDOW_S / self.timeline.block_s - 1e-3)
        return [self._window(slice(start, start + length)) for start in range(0, self.timeline.blocks, length)]

    def _window(self, blocks: slice) -> Window:
        frames = self.timeline.span(blocks.start, blocks.stop)
        lags, fit = self.block_lags[blocks], self.fit[blocks]
        totals = {lag: fit[lags == lag].sum() for lag in np.unique(lags[self.showing[blocks]])}
        lag = max(totals, key=totals.__getitem__, default=None)
        if lag is None or totals[lag] <= 0:
            return Window(*frames, None, 0.0)
        return Window(*frames, int(lag), round(float(totals[lag] / (totals[lag] + tuning.CLEAR)), 3))
