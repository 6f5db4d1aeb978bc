"""A stream's lag over time, with the evidence behind it."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamerec_platform.audit.lag.correlation import Scores
from gamerec_platform.audit.lag.results import Window
from gamerec_platform.audit.lag.support import to_support
from gamerec_platform.audit.lag.timeline import Timeline
from gamerec_platform.audit.lag.track import SUPPORTING, Stretch, follow

WINDOW_S = 3.0
EXACT_MARGIN = 5.0  # nats by which a lag must beat its neighbours to be reported
COINCIDENT_SHARE = 0.3  # of the lively blocks
BEYOND_COINCIDENCE = 50.0  # nats: several seconds of clear matches
HALF_SURE = 5.0  # nats of support at which a window's confidence is 0.5: what one clear block gives


@dataclass(frozen=True)
class Course:
    timeline: Timeline
    support: np.ndarray  # (blocks, lags)
    lively: np.ndarray
    stretches: list[Stretch]

    @classmethod
    def of(cls, scores: Scores, timeline: Timeline) -> "Course":
        support = to_support(scores.likelihood)
        course = cls(timeline, support, scores.lively, follow(support))
        return replace(course, stretches=[]) if course._is_coincidence() else course

    def _is_coincidence(self) -> bool:
        """Two unrelated sessions can hold a few seconds of much the same turns and steps."""
        rare = self.showing.sum() < COINCIDENT_SHARE * self.lively.sum()
        return rare and all(stretch.support < BEYOND_COINCIDENCE for stretch in self.stretches)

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
        return self.fit > SUPPORTING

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
        neighbours = (lag for lag in (self.lag - 1, self.lag + 1) if abs(lag) <= self.timeline.reach)
        return [lag for lag in neighbours if (self.fit - self.support_for(lag))[blocks].sum() < EXACT_MARGIN]

    @property
    def measured_share(self) -> float:
        """The share of the session in or next to a block that shows its lag."""
        measured = np.repeat(np.convolve(self.showing, np.ones(3))[1:-1] > 0, self.timeline.block)
        return float(measured[: self.timeline.frames].mean())

    def support_for(self, lag: int) -> np.ndarray:
        return self.support[:, lag + self.timeline.reach]

    def windows(self) -> list[Window]:
        length = math.ceil(WINDOW_S / self.timeline.block_s - 1e-3)
        return [self._window(slice(start, start + length)) for start in range(0, self.timeline.blocks, length)]

    def _window(self, blocks: slice) -> Window:
        frames = self.timeline.span(blocks.start, blocks.stop)
        lags, fit = self.block_lags[blocks], self.fit[blocks]
        totals = {lag: fit[lags == lag].sum() for lag in np.unique(lags[self.showing[blocks]])}
        lag = max(totals, key=totals.__getitem__, default=None)
        if lag is None or totals[lag] <= 0:
            return Window(*frames, None, 0.0)
        return Window(*frames, int(lag), round(float(totals[lag] / (totals[lag] + HALF_SURE)), 3))
