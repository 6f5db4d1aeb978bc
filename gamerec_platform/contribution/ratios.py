"""The leave-one-out ratio of each group of frames."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gamerec_platform.contribution.draws import plan_draws
from gamerec_platform.contribution.vendi import Diversity
from gamerec_platform.settings.analysis import ContributionSettings

STANDARD_ERRORS = 2
NEAR_ZERO = 0.01  # As a part of the drop that the removed frames would cause if no two frames were alike.


@dataclass(frozen=True)
class Drops:
    """One group in one draw."""

    own: float
    baselines: np.ndarray
    if_all_differed: float


def leave_one_out(
    embeddings: np.ndarray, groups: np.ndarray, kind: Literal["title", "session"], settings: ContributionSettings
) -> tuple[float | None, dict[str, dict[str, Any]]]:
    """The mean Vendi score of the draws, and by group: `samples`, and a `ratio` with its interval or a `reason`."""
    scores, drops = [], defaultdict(list)
    for draw in plan_draws(groups, settings):
        diversity = Diversity(embeddings[draw.rows], settings.kernel_scale)
        scores.append(diversity.score)
        for name, removal in draw.removals.items():
            baselines = np.array([diversity.drop(removed) for removed in removal.baselines])
            drops[name].append(
                Drops(diversity.drop(removal.own), baselines, diversity.score * len(removal.own) / len(draw.rows))
            )

    def outcome(name: str, samples: int) -> dict[str, Any]:
        if samples == len(groups):
            return {"reason": f"there is no other {kind} to compare it with"}
        if 2 * samples > len(groups):
            return {"reason": f"it has more samples than all the other {kind}s together"}
        if name not in drops:
            return {"reason": "it is so small that no draw held any of its samples"}
        return _ratio(drops[name])

    names, counts = (values.tolist() for values in np.unique(groups, return_counts=True))
    outcomes = {name: {"samples": count} | outcome(name, count) for name, count in zip(names, counts, strict=True)}
    return float(np.mean(scores)) if scores else None, outcomes


def _ratio(draws: list[Drops]) -> dict[str, Any]:
    own = np.array([draw.own for draw in draws])
    baselines = np.array([draw.baselines.mean() for draw in draws])
    baseline = baselines.mean()
    baseline_error = np.sqrt(sum(draw.baselines.var(ddof=1) / len(draw.baselines) for draw in draws)) / len(draws)
    if baseline <= max(STANDARD_ERRORS * baseline_error, NEAR_ZERO * np.mean([d.if_all_differed for d in draws])):
        return {"reason": "removing as many random frames does not clearly lower the score"}

    ratio = own.mean() / baseline
    # The spread between draws holds the baselines' noise too, but a few draws can agree by luck.
    between_draws = (own - ratio * baselines).std(ddof=1) / np.sqrt(len(draws)) if len(draws) > 1 else 0
    margin = STANDARD_ERRORS * max(between_draws, abs(ratio) * baseline_error) / baseline
    return {"ratio": ratio, "ratio_low": ratio - margin, "ratio_high": ratio + margin}
