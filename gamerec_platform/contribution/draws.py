"""Which frames are scored, and which are removed. Groups are titles, or the sessions of one title."""

from dataclasses import dataclass

import numpy as np

from gamerec_platform.contribution.vendi import drop_cost
from gamerec_platform.settings.analysis import ContributionSettings

MOST_BASELINES = 32
BASELINE_BUDGET = 2e10  # What one draw may spend on its baselines before it falls back on the setting's number.


@dataclass(frozen=True)
class Removal:
    """Positions within a draw: a group's own frames, and for each baseline as many from the other groups."""

    own: np.ndarray
    baselines: list[np.ndarray]


@dataclass(frozen=True)
class Draw:
    rows: np.ndarray
    removals: dict[str, Removal]
    """For each group that is in the draw and no larger than all the rest."""


def plan_draws(groups: np.ndarray, settings: ContributionSettings) -> list[Draw]:
    """`groups` names each sample's group; `contributions` orders samples by session and frame.

    A draw holds each group in proportion, to within a frame. Where it would hold every sample there is one draw,
    with the baselines of all.
    """
    random = np.random.default_rng(settings.seed)
    names, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    size = min(len(groups), settings.draw_size)
    draws = settings.draws if size < len(groups) else 1
    fewest_baselines = max(2, settings.baselines * settings.draws // draws)  # An interval takes two.

    def draw() -> Draw:
        shuffled_within_groups = np.lexsort((random.random(len(codes)), codes))
        rows = shuffled_within_groups[(np.arange(size) * len(codes) + random.integers(len(codes))) // size]
        members = {code: codes[rows] == code for code in np.unique(codes[rows]) if 2 * counts[code] <= len(codes)}
        cost = sum(drop_cost(size, int(is_own.sum())) for is_own in members.values())
        baselines = max(fewest_baselines, min(MOST_BASELINES, int(BASELINE_BUDGET / max(cost, 1))))
        return Draw(rows, {str(names[code]): removal(is_own, baselines) for code, is_own in members.items()})

    def removal(is_own: np.ndarray, baselines: int) -> Removal:
        own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        as_many = min(len(own), len(others))  # Half of an odd draw rounds up.
        return Removal(own, [random.choice(others, as_many, replace=False) for _ in range(baselines)])

    return [draw() for _ in range(draws)] if size else []
