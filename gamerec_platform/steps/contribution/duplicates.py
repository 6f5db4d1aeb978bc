"""Sessions that hold the same footage.

Resemblance cannot tell: a harsh re-encoding moves an embedding farther than another play of the level does. What
only a copy keeps is timing. Whatever sets a moment apart from the rest of its session comes up in the copy too, at
one offset from start to end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

FEWEST_SAMPLES = 8
RIVALS_IN_TITLE, RIVALS_ANYWHERE = 128, 8  # How many of the most similar sessions each one is compared with.
OVERHANG = 0.15  # How much of the shorter session may lie before or after the longer.
STEPS = 4  # Offsets tried from one sample to the next.
NEARNESS = 1 - abs(np.arange(1 - STEPS, STEPS)) / STEPS

# In standard deviations of the agreement between any two samples of the pair.
MATCH = 1
CEILING = 3  # A few shared moments, such as a level's start, must not carry a pair.
EVIDENCE = 5

FEWEST_MATCHED = 0.25  # Chance matches a sixth; a long pair has the evidence even if it shares just an opening.
SAME_PICTURE = 0.995


@dataclass(frozen=True)
class Footage:
    session_id: str
    title: str
    frames: np.ndarray
    embeddings: np.ndarray

    @cached_property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.frames)))

    @cached_property
    def length(self) -> float:
        return float(self.frames[-1] + self.spacing / 2)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.embeddings.mean(axis=0)

    @cached_property
    def peculiarities(self) -> np.ndarray:
        """The embeddings, whitened: without what they all share, and with every way they differ weighed alike."""
        centred = (self.embeddings - self.mean).astype(np.float64)
        variances, axes = np.linalg.eigh(centred @ centred.T)
        whitened = axes / np.sqrt(variances + variances.mean() / 100 + 1e-9) @ axes.T @ centred
        return (whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


def near_duplicates(sessions: list[Footage]) -> Iterator[dict[str, Any]]:
    """`sessions` are in the order of their ids."""
    sessions = [session for session in sessions if len(session.frames) >= FEWEST_SAMPLES]
    for first, second in _rivals(sessions):
        pair = sessions[first], sessions[second]
        if match := _match(*sorted(pair, key=lambda session: session.length)):
            yield {"session_id": pair[0].session_id, "other_session_id": pair[1].session_id} | match


def _rivals(sessions: list[Footage]) -> list[list[int]]:
    if not sessions:
        return []
    means = np.stack([session.mean / np.linalg.norm(session.mean) for session in sessions])
    titles = np.array([session.title for session in sessions])
    pairs = []
    for index, session in enumerate(sessions):
        nearest = np.argsort(-(means @ means[index]), kind="stable")
        nearest = nearest[nearest != index]
        others = np.union1d(nearest[:RIVALS_ANYWHERE], nearest[titles[nearest] == session.title][:RIVALS_IN_TITLE])
        pairs.append(np.column_stack([np.minimum(index, others), np.maximum(index, others)]))
    return np.unique(np.concatenate(pairs), axis=0).tolist()


def _match(short: Footage, long: Footage) -> dict[str, float] | None:
    # The product of the means is the mean of all cosines. A still picture has no timing to compare.
    if (similarity := float(short.mean @ long.mean)) >= SAME_PICTURE:
        return {"matched_share": 1, "similarity": min(similarity, 1)}
    agreement = short.peculiarities @ long.peculiarities.T
    agreement = ((agreement - agreement.mean()) / (agreement.std() + 1e-9)).clip(-CEILING, CEILING)
    rate_ratios = (1, 2) if 2 * short.length * (1 - OVERHANG) < long.length else (1,)  # a copy at half the frame rate
    evidence, apart = max((_align(short, long, agreement, ratio) for ratio in rate_ratios), key=lambda found: found[0])
    if evidence < EVIDENCE:
        return None
    weights = (1 - abs(apart) / STEPS).clip(0)
    matched = (weights * agreement).sum(axis=1) > MATCH * np.linalg.norm(weights, axis=1)
    if matched.mean() < FEWEST_MATCHED:
        return None
    cosines = np.vecdot(short.embeddings, long.embeddings[weights.argmax(axis=1)])
    return {"matched_share": matched.mean(), "similarity": min(float(cosines[matched].mean()), 1)}


def _align(short: Footage, long: Footage, agreement: np.ndarray, rate_ratio: int) -> tuple[float, np.ndarray]:
    """The evidence for the best offset as a z-score, and how many steps apart it leaves each pair of samples."""
    step, length = long.spacing / STEPS, rate_ratio * short.length
    offsets = np.rint((long.frames - rate_ratio * short.frames[:, None]) / step).astype(int)
    first = offsets.min()
    bins = (offsets - first).ravel()
    totals = np.convolve(np.bincount(bins, agreement.ravel()), NEARNESS, "same")
    variances = np.convolve(np.bincount(bins), NEARNESS**2, "same")
    starts = (first + np.arange(len(totals))) * step
    fits = (starts >= -OVERHANG * length) & (starts + length <= long.length + OVERHANG * length)
    scores = fits * totals / np.sqrt(np.maximum(variances, 1))
    return scores.max(), offsets - first - scores.argmax()
