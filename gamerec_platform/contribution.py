"""The Vendi score of a set of frames, and the leave-one-out ratio of each title or session among them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from gamerec_platform.model.settings import ContributionSettings, SampleSettings

# Gauss-Legendre points u on (0, 1), stretched to s = (u / (1 − u))³ so that they span a kernel's eigenvalues.
_points, _weights = np.polynomial.legendre.leggauss(14)
SHIFTS = ((1 + _points) / (1 - _points)) ** 3
SHIFT_WEIGHTS = _weights * SHIFTS * 6 / (1 - _points**2)

CALL_COST = 20_000_000  # Costs are in operations of a matrix product; even the smallest call takes about this long.
MOST_BASELINES = 32
BASELINE_BUDGET = 2e10  # What one draw may spend on its baselines before it falls back on the setting's number.
STANDARD_ERRORS = 2
MOST_PHASES = 8  # A small release is drawn so often, each time from other moments of its footage.
PARTS, PART_SHARE = 8, 0.75  # The interval comes from so many parts of the frames, each of at most this share.
FEWEST_FRAMES = 4  # With fewer in a draw, a part would leave none of them out, and the interval would be no measure.
DECIMALS = 6  # Shares are added up to so many places, so that sixteen quarters are not just under four.
NEAR_ZERO = 0.01  # As a part of the drop that the removed frames would cause if no two frames were alike.


class Vectors(Protocol):
    """A matrix of embeddings, or whatever gives some of its rows without holding them all."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


def kernel_of(embeddings: np.ndarray, kernel_scale: float) -> np.ndarray:
    """Single precision throughout: it is twice as fast, and moves a score by about a millionth."""
    kernel = embeddings @ embeddings.T
    np.minimum(kernel, 1, out=kernel)
    kernel -= 1
    kernel /= np.float32(kernel_scale)
    np.exp(kernel, out=kernel)
    np.fill_diagonal(kernel, 1)
    return kernel


def _score_of(kernel: np.ndarray) -> float:
    from vendi_score import vendi

    return float(vendi.score_K(kernel))


def vendi_of(embeddings: np.ndarray, kernel_scale: float) -> float:
    return _score_of(kernel_of(embeddings, kernel_scale))


class Diversity:
    """A set of frames that is scored again and again, without some of them."""

    def __init__(self, embeddings: np.ndarray, kernel_scale: float) -> None:
        self._kernel = kernel_of(embeddings, kernel_scale)

    @cached_property
    def score(self) -> float:
        """As `vendi.score_K` gives it, from the eigenvalues that the drops need anyway."""
        from vendi_score import vendi

        return float(np.exp(vendi.entropy_q(self._spectrum[0] / len(self._kernel))))

    def drop(self, removed: np.ndarray) -> float:
        """How far the score falls without the rows `removed`, by the cheaper of two ways that agree."""
        sizes = len(self._kernel), len(removed)
        return (
            self.updated_drop(removed) if _update_cost(*sizes) < _rescore_cost(*sizes) else self.rescored_drop(removed)
        )

    def rescored_drop(self, removed: np.ndarray) -> float:
        kept = np.delete(np.arange(len(self._kernel)), removed)
        return self.score - _score_of(self._kernel[np.ix_(kept, kept)])

    def updated_drop(self, removed: np.ndarray) -> float:
        """The same drop from the whole kernel's eigenvectors, at a cost that depends on the few rows removed.

        The score of n frames is n·exp(−T / n), where T = Σ λ·log λ over the eigenvalues of their kernel K. Jacobi's
        identity gives det(K_kept + s) = det(K + s)·det(G), with G the removed rows' block of (K + s)⁻¹. And since
        λ·log λ is an integral of log(λ + s), the fall in T is the integral of log det((1 + s)·G) over s > 0.
        """
        values, vectors = self._spectrum
        rows, size = vectors[removed], len(values)
        # The difference adds below an eigenvalue of 1 and subtracts above. A matrix times its transpose costs half.
        below, above = np.dsplit(rows * self._gains[:, None], [np.searchsorted(values, 1)])
        blocks = np.eye(len(rows)) + (below @ below.mT - above @ above.mT)
        fall = SHIFT_WEIGHTS @ np.linalg.slogdet(blocks).logabsdet
        kept, total = size - len(rows), size * np.log(size / self.score)
        return float(self.score - kept * np.exp(-(total - fall) / kept))

    @cached_property
    def _gains(self) -> np.ndarray:
        """(1 + s)·G is close to the identity at a large s, so only the difference is taken in single precision."""
        values = self._spectrum[0]
        return np.sqrt(np.abs(1 - values) / (values + SHIFTS[:, None])).astype(np.float32)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import eigh

        values, vectors = eigh(self._kernel, driver="evd", check_finite=False)
        return values.clip(0).astype(np.float64), np.ascontiguousarray(vectors)


def drop_cost(size: int, removed: int) -> float:
    return CALL_COST + min(_update_cost(size, removed), _rescore_cost(size, removed))


def _update_cost(size: int, removed: int) -> float:
    return 2 * len(SHIFTS) * removed**2 * size


def _rescore_cost(size: int, removed: int) -> float:
    return 2.5 * (size - removed) ** 3


@dataclass(frozen=True)
class LeftOut:
    """Positions within a draw: a group's own frames, and for each baseline as many from the other groups."""

    own: np.ndarray
    baselines: list[np.ndarray]


@dataclass(frozen=True)
class Draw:
    rows: np.ndarray
    removals: dict[str, LeftOut]
    """For each group that is in the draw, long enough, and no longer than all the rest."""


def common_spacing(groups: np.ndarray, stands_for_s: np.ndarray, sampling: SampleSettings) -> float:
    """Return the seconds of footage for each drawn frame: those of the longest group, if it were a single session.

    No session is sampled more thinly than that, however the footage was cut, unless some of it is blank or lost.
    """
    longest_s = np.bincount(np.unique(groups, return_inverse=True)[1], stands_for_s).max(initial=0)
    return float(min(sampling.every_s, max(longest_s / sampling.at_least, stands_for_s.max(initial=0))))


def evenly_in_time(groups: np.ndarray, shares: np.ndarray, phase: float = 0.5) -> np.ndarray:
    """Return the rows on which a tick falls, when each group's samples are laid end to end in their order.

    A sample's share is the time that it stands for, over the spacing of the ticks. Each group's first tick is at
    `phase`, so a copy is drawn as its original is. Short groups are laid behind each other, or all would be missed.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    lines = np.where(_lengths(codes, shares)[codes] < FEWEST_FRAMES, -1, codes)
    is_hit = np.zeros(len(groups), bool)
    for rows in rows_by_value(lines):
        edges = np.append(0, np.cumsum(shares[rows].clip(max=1))).round(DECIMALS)
        is_hit[rows] = np.diff(np.ceil(edges - phase)) > 0
    return np.flatnonzero(is_hit)


def rows_by_value(codes: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each distinct value, both in ascending order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else []


def _lengths(codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the number of frames that each group gives to a draw of all the footage, on average."""
    return np.bincount(codes, shares.clip(max=1)).round(DECIMALS)


def plan_draws(
    groups: np.ndarray,
    settings: ContributionSettings,
    budget: float = BASELINE_BUDGET,
    shares: np.ndarray | None = None,
) -> list[Draw]:
    """`groups` names each sample's group, in the order of session and frame. `shares` is as for `evenly_in_time`.

    A draw holds each group in proportion to its time. Where it would hold every sample there is one draw, with the
    baselines of all.
    """
    random = np.random.default_rng(settings.seed)
    names, codes = np.unique(groups, return_inverse=True)
    shares = np.ones(len(groups)) if shares is None else shares
    lengths = _lengths(codes, shares)
    is_scored = (lengths >= FEWEST_FRAMES) & (2 * lengths <= lengths.sum())
    if lengths.sum() > settings.draw_size:
        draws = settings.draws
    elif round(lengths.sum()) == len(groups):
        draws = 1
    else:
        draws = max(settings.draws, min(MOST_PHASES, int(settings.draw_size / lengths.sum())))
    fewest_baselines = max(2, settings.baselines * settings.draws // draws)  # An interval takes two.
    budget *= min(1, settings.draws / draws)

    def draw(pool: np.ndarray) -> Draw:
        size = min(len(pool), settings.draw_size)
        shuffled_within_groups = pool[np.lexsort((random.random(len(pool)), codes[pool]))]
        rows = shuffled_within_groups[(np.arange(size) * len(pool) + random.integers(len(pool))) // size]
        members = {code: codes[rows] == code for code in np.unique(codes[rows]) if is_scored[code]}
        cost = sum(drop_cost(size, int(is_own.sum())) for is_own in members.values())
        baselines = max(fewest_baselines, min(MOST_BASELINES, int(budget / max(cost, 1))))
        return Draw(rows, {str(names[code]): removal(is_own, baselines) for code, is_own in members.items()})

    def removal(is_own: np.ndarray, baselines: int) -> LeftOut:
        own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        as_many = min(len(own), len(others))  # Half of an odd draw rounds up.
        return LeftOut(own, [random.choice(others, as_many, replace=False) for _ in range(baselines)])

    pools = (evenly_in_time(codes, shares, (index + 0.5) / draws) for index in range(draws))
    return [draw(pool) for pool in pools if len(pool)]


@dataclass(frozen=True)
class Drops:
    """One group in one draw."""

    own: float
    baselines: np.ndarray
    if_all_differed: float


def leave_one_out(
    embeddings: Vectors,
    groups: np.ndarray,
    kind: Literal["title", "session"],
    settings: ContributionSettings,
    shares: np.ndarray | None = None,
) -> tuple[float | None, dict[str, dict[str, Any]]]:
    """The mean Vendi score of the draws, and by group: `samples`, and a `ratio` with its interval or a `reason`."""
    shares = np.ones(len(groups)) if shares is None else shares
    names, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    lengths = _lengths(codes, shares)
    draws, pool = plan_draws(groups, settings, shares=shares), evenly_in_time(codes, shares)
    parts, to_whole = _plan_parts(groups, pool, settings) if any(draw.removals for draw in draws) else ([], 0)
    # Only the drawn frames are read, and all of them at once.
    read = np.unique(np.concatenate([pool[:0], *(draw.rows for draw in draws + parts)]))
    vectors = embeddings[read]
    scores, drops = _drops(vectors, read, draws, settings)
    errors = {name: to_whole * _spread(own) for name, own in _drops(vectors, read, parts, settings)[1].items()}

    def outcome(name: str, length: float, pooled: int) -> dict[str, Any]:
        if len(names) == 1:
            return {"reason": f"there is no other {kind} to compare it with"}
        if length < FEWEST_FRAMES:
            return {"reason": f"it is too short, and gives a draw fewer than {FEWEST_FRAMES} frames"}
        if 2 * length > lengths.sum() or 2 * pooled > len(pool):
            return {"reason": f"it has more footage than all the other {kind}s together"}
        if name not in drops:
            return {"reason": "it is so small that no draw held any of its samples"}
        return _ratio(drops[name], errors.get(name, 0))

    each = zip(names.tolist(), counts.tolist(), lengths, np.bincount(codes[pool], minlength=len(names)), strict=True)
    outcomes = {name: {"samples": count} | outcome(name, length, pooled) for name, count, length, pooled in each}
    return float(np.mean(scores)) if scores else None, outcomes


def _plan_parts(groups: np.ndarray, pool: np.ndarray, settings: ContributionSettings) -> tuple[list[Draw], float]:
    """Return parts of the frames in `pool`, and the factor that turns a ratio's spread among them into its error.

    That is the standard error among other frames of the same footage. The parts are as large as is cheap. In a small
    one few frames are alike, so its ratios vary too little.
    """
    size = min(int(PART_SHARE * len(pool)), settings.draw_size // 2)
    used = min(len(pool), settings.draw_size * settings.draws)
    smaller = settings.model_copy(update={"draw_size": size, "draws": PARTS, "seed": settings.seed + 1})
    parts = plan_draws(groups[pool], smaller, BASELINE_BUDGET / PARTS)
    return [Draw(pool[part.rows], part.removals) for part in parts], np.sqrt(size / used / (1 - size / len(pool)))


def _drops(
    vectors: np.ndarray, rows: np.ndarray, draws: list[Draw], settings: ContributionSettings
) -> tuple[list[float], dict[str, list[Drops]]]:
    """`vectors` are those of the sorted `rows`."""
    scores, drops = [], defaultdict(list)
    for draw in draws:
        diversity = Diversity(vectors[np.searchsorted(rows, draw.rows)], settings.kernel_scale)
        scores.append(diversity.score)
        for name, removal in draw.removals.items():
            baselines = np.array([diversity.drop(removed) for removed in removal.baselines])
            share = len(removal.own) / len(draw.rows)
            drops[name].append(Drops(diversity.drop(removal.own), baselines, diversity.score * share))
    return scores, drops


def _spread(draws: list[Drops]) -> float:
    """The standard deviation of one draw's ratio."""
    own, baselines = (np.array(each) for each in ([d.own for d in draws], [d.baselines.mean() for d in draws]))
    if len(draws) < 2 or baselines.mean() <= 0:
        return 0
    return float((own - own.mean() / baselines.mean() * baselines).std(ddof=1) / baselines.mean())


def _ratio(draws: list[Drops], frames_error: float) -> dict[str, Any]:
    own = np.array([draw.own for draw in draws])
    baselines = np.array([draw.baselines.mean() for draw in draws])
    baseline = baselines.mean()
    baseline_error = np.sqrt(sum(draw.baselines.var(ddof=1) / len(draw.baselines) for draw in draws)) / len(draws)
    if baseline <= max(STANDARD_ERRORS * baseline_error, NEAR_ZERO * np.mean([d.if_all_differed for d in draws])):
        return {"reason": "removing as many random frames does not clearly lower the score"}

    ratio = own.mean() / baseline
    errors = frames_error, _spread(draws) / np.sqrt(len(draws)), abs(ratio) * baseline_error / baseline
    margin = STANDARD_ERRORS * max(errors)  # each of them holds the noise of the ones after it
    return {"ratio": ratio, "ratio_low": ratio - margin, "ratio_high": ratio + margin}
