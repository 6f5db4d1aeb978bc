"""Sessions that hold the same footage.

Two plays of one level show the same places, so resemblance is not enough: a copy shows them at the same times.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

CANDIDATES = 16
FEWEST_MATCHES = 4
RATE_RATIOS = (1, 2, 1 / 2)
TIE = 0.002
RECODING_LOSS = 0.02
MATCHED_SHARE = 0.6


@dataclass(frozen=True)
class Footage:
    session_id: str
    frames: np.ndarray
    embeddings: np.ndarray


def near_duplicates(sessions: list[Footage]) -> Iterator[dict[str, Any]]:
    """`sessions` are in the order of their ids."""
    sessions = [session for session in sessions if len(session.frames) >= FEWEST_MATCHES]
    for first, second in _candidates(sessions):
        pair = sessions[first], sessions[second]
        if match := _match(*sorted(pair, key=lambda session: len(session.frames))):
            yield {"session_id": pair[0].session_id, "other_session_id": pair[1].session_id} | match


def _candidates(sessions: list[Footage]) -> list[list[int]]:
    if len(sessions) < 2:
        return []
    means = np.stack([session.embeddings.mean(axis=0) for session in sessions])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    nearest = np.argsort(-(means @ means.T), axis=1, kind="stable")[:, : CANDIDATES + 1]
    pairs = np.column_stack([np.arange(len(sessions)).repeat(nearest.shape[1]), nearest.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).tolist()


def _match(short: Footage, long: Footage) -> dict[str, float] | None:
    cosines = short.embeddings @ long.embeddings.T
    best = cosines.max(axis=1)
    own = np.einsum("ij,ij->i", long.embeddings[:-1], long.embeddings[1:]).mean()
    if best.mean() < own - RECODING_LOSS:
        return None
    spacing = np.median(np.diff(long.frames))
    is_best = cosines >= best[:, None] - TIE
    matched = np.zeros(len(best), bool)
    for ratio in RATE_RATIOS:
        offsets = long.frames - ratio * short.frames[:, None]
        offset = np.median(offsets[np.arange(len(best)), cosines.argmax(axis=1)])
        matched = max(matched, (is_best & (abs(offsets - offset) <= spacing)).any(axis=1), key=np.sum)
    if matched.mean() < MATCHED_SHARE:
        return None
    return {"matched_share": matched.mean(), "similarity": min(float(best[matched].mean()), 1)}
