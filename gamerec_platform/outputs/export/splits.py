"""Deal sessions to train, validation and test, so that related ones stay together and exported ones stay put."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import duckdb
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.outputs.export.options import SPLITS
from gamerec_platform.store.outputs import fingerprint

Stratum = tuple[bool, str]  # whether a session is unverified, and its title
ROUNDING = 1e-9
BELONG_TOGETHER = """
    select session_id, original_session_id from shared_footage
    union all
    select session_id, partner_id from coop_pairs
    union all
    select session_id, min(session_id) over (partition by supplier_session_id) from sessions
    union all
    select session_id, min(session_id) over (partition by content) from (
        -- Images count together, since unrelated sessions can share a black one.
        select session_id, md5(string_agg(sha256, '' order by path)) as content from files
        where stream = 'video' and sha256 is not null
        group by session_id, if(list_contains($videos, lower(regexp_extract(path, '[.][^.]*$'))), path, '')
    )
"""


def related_sessions(db: duckdb.DuckDBPyConnection) -> list[tuple[str, str]]:
    return db.execute(BELONG_TOGETHER, {"videos": list(VIDEO_SUFFIXES)}).fetchall()


def assign_splits(
    strata: Mapping[str, Stratum],
    together: Iterable[tuple[str, str]],
    shares: Sequence[float],
    seed: int,
    exported: Mapping[str, str],
) -> dict[str, str]:
    """Each title fills its own quotas. A group that fits in none goes to the split that is furthest behind overall.

    Certified sessions are dealt first, so they meet the shares with or without the unverified ones. A session in
    `exported` keeps its split, and so does its group. A new one that is related to two splits gets none.
    """
    groups, splits = defaultdict(list), {name: exported[name] for name in strata if name in exported}
    for related in _groups(strata, together):
        own, taken = sorted(related & strata.keys()), {exported[name] for name in related & exported.keys()}
        if own and len(taken) == 1:
            splits |= dict.fromkeys(own, *taken)
        elif own and not taken:
            groups[min(strata[name] for name in own)].append(own)
    settled = defaultdict[Stratum, np.ndarray](lambda: np.zeros(len(SPLITS)))
    for name, split in splits.items():
        settled[strata[name]][SPLITS.index(split)] += 1
    wanted, dealt = np.array(shares) / sum(shares), sum(settled.values(), np.zeros(len(SPLITS)))
    for stratum in sorted(groups, key=lambda stratum: (stratum[0], fingerprint(seed, stratum))):
        room = wanted * (sum(map(len, groups[stratum])) + settled[stratum].sum()) - settled[stratum]
        for group in sorted(groups[stratum], key=lambda group: (-len(group), fingerprint(seed, group[0]))):
            behind = wanted * (dealt.sum() + len(group)) - dealt
            place = np.lexsort((-behind, room < ROUNDING, room < len(group) - ROUNDING))[0]
            room[place] -= len(group)
            dealt[place] += len(group)
            splits |= dict.fromkeys(group, SPLITS[place])
    return splits


def _groups(sessions: Iterable[str], together: Iterable[tuple[str, str]]) -> list[set[str]]:
    """A session that is not dealt still joins the two that it is linked to."""
    joined = DisjointSet(sessions)
    for pair in together:
        for session in pair:
            joined.add(session)
        joined.merge(*pair)
    return joined.subsets()
