"""Deal whole sessions to train, validation and test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from gamerec_platform.export.options import SPLITS
from gamerec_platform.store.outputs import fingerprint

Stratum = tuple[bool, str]  # whether a session is unverified, and its title
ROUNDING = 1e-9


def assign_splits(
    strata: Mapping[str, Stratum], together: Iterable[tuple[str, str]], shares: Sequence[float], seed: int
) -> dict[str, str]:
    """Each title fills its own quotas. A group that fits in none goes to the split that is furthest behind overall.

    Certified sessions are dealt first, so they meet the shares with or without the unverified ones.
    """
    groups = defaultdict(list)
    for group in _groups(strata, together):
        groups[min(strata[session] for session in group)].append(group)
    wanted = np.array(shares) / sum(shares)
    dealt, splits = np.zeros(len(SPLITS)), dict[str, str]()
    for stratum in sorted(groups, key=lambda stratum: (stratum[0], fingerprint(seed, stratum))):
        room = wanted * sum(map(len, groups[stratum]))
        for group in sorted(groups[stratum], key=lambda group: (-len(group), fingerprint(seed, group[0]))):
            behind = wanted * (dealt.sum() + len(group)) - dealt
            split = np.lexsort((-behind, room < ROUNDING, room < len(group) - ROUNDING))[0]
            room[split] -= len(group)
            dealt[split] += len(group)
            splits |= dict.fromkeys(group, SPLITS[split])
    return splits


def _groups(sessions: Mapping[str, Stratum], together: Iterable[tuple[str, str]]) -> list[list[str]]:
    """A session that is not dealt still joins the two that it is linked to."""
    joined = DisjointSet(sessions)
    for pair in together:
        for session in pair:
            joined.add(session)
        joined.merge(*pair)
    return [group for subset in joined.subsets() if (group := sorted(subset & sessions.keys()))]
