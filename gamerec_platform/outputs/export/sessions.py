"""Choose a release's sessions for an export from the catalog, and deal them to the splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import duckdb
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.export import MIN_SIDE, SPLITS, UNBOUND_KEYS, ExportOptions
from gamerec_platform.outputs.export.plan import DepthConstants, Description, Lens, Plan, PlannedSession, Source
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


# Choose a release's sessions for an export, from the catalog.
SAME_RATE = 0.99  # 29.97 fps counts as 30
Member = dict[str, Any]

MEMBERS = """
    select session_id, title, sync_status, trainable, fps, width, height, fx, fy, cx, cy,
        has_input, has_pose, has_depth, pose_is_metric, depth_is_metric,
        depth_lag_frames, pose_lag_frames, input_lag_frames,
        session_id in (select session_id from samples where rgb_embedding is not null) as is_embedded
    from release_members left join sessions using (session_id)
    where release = $release
    order by session_id
"""
BELONG_TOGETHER = """
    select session_id, other_session_id from near_duplicates where release = $release
    union all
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


def plan_export(
    db: duckdb.DuckDBPyConnection,
    release: str,
    sources: Mapping[str, Source],
    options: ExportOptions,
    anonymizer: Anonymizer | None = None,
) -> Plan:
    """`sources` holds the release's kept sessions."""
    members = db.sql(MEMBERS, params={"release": release}).to_arrow_table().to_pylist()
    barred = {
        each["session_id"]: _why_never(each, sources) or _why_not_now(each, sources[each["session_id"]], options)
        for each in members
    }
    chosen = [member for member in members if not barred[member["session_id"]]]

    # All that some export could hold are dealt, so that no flag but the shares and the seed moves a session.
    strata = {
        member["session_id"]: (member["sync_status"] == "unverified", member["title"])
        for member in members
        if not _why_never(member, sources)
    }
    together = db.execute(BELONG_TOGETHER, {"release": release, "videos": list(VIDEO_SUFFIXES)}).fetchall()
    splits = assign_splits(strata, together, options.split, options.seed)

    size, described = _size(chosen, options), []
    for member in chosen:
        name = member["session_id"]
        description = _describe(member, sources[name], splits[name], size, options.depth)
        if anonymizer:
            stand_ins = {"session_id": anonymizer.session(name), "title": anonymizer.title(member["title"])}
            description = description.model_copy(update=stand_ins)
        described.append((sources[name], description))
    described.sort(key=lambda pair: (SPLITS.index(pair[1].split), pair[1].session_id))
    scrub = anonymizer.scrub if anonymizer else str
    return Plan(
        release=scrub(release),
        options=replace(options, selection=options.selection and scrub(options.selection)),
        size=size,
        sessions=tuple(PlannedSession(number, *pair) for number, pair in enumerate(described)),
        left_out=dict(sorted(Counter(filter(None, barred.values())).items())),
        notes=tuple(_notes(chosen, sources, splits, options)),
        scrub=scrub,
    )


def _why_never(member: Member, sources: Mapping[str, Source]) -> str | None:
    if (source := sources.get(member["session_id"])) is None:
        return member["sync_status"] or "unfinished"
    return None if member["trainable"] and source.is_trainable else "non-trainable"


def _why_not_now(member: Member, source: Source, options: ExportOptions) -> str | None:
    if options.selection and not source.picked:
        return "with no clip in the selection" if source.picked is None else "changed since the selection"
    if member["sync_status"] == "unverified" and not (options.include_unverified or options.selection):
        return "unverified"
    return f"slower than {options.fps} fps" if member["fps"] < SAME_RATE * options.fps else None


def _size(chosen: list[Member], options: ExportOptions) -> tuple[int, int]:
    counts = Counter((member["width"], member["height"]) for member in chosen)
    width, height = options.size or max(sorted(counts), key=counts.__getitem__, default=(MIN_SIDE, MIN_SIDE))
    return max(width // 2 * 2, MIN_SIDE), max(height // 2 * 2, MIN_SIDE)


def _describe(member: Member, source: Source, split: str, size: tuple[int, int], with_depth: bool) -> Description:
    across, down = size[0] / member["width"], size[1] / member["height"]
    lens = depth = None
    if member["fx"] is not None:
        lens = Lens(fx=member["fx"] * across, fy=member["fy"] * down, cx=member["cx"] * across, cy=member["cy"] * down)
    if with_depth and member["has_depth"] and (encoding := source.recording.depth):
        encoding = Repair.of(source.audit.facts).encoding(encoding)
        encoding = encoding.in_16_bits() if source.recording.depth_values else encoding
        depth = DepthConstants(**encoding.model_dump(), is_metric=member["depth_is_metric"])
    as_they_are = ("session_id", "title", "sync_status", "has_input", "has_pose", "pose_is_metric")
    return Description(
        **{name: member[name] for name in as_they_are},
        split=split,
        source_fps=member["fps"],
        shift_frames=source.audit.facts["shifts"],
        lag_frames={name: member[f"{name}_lag_frames"] for name in AUDITED_STREAMS if member[f"has_{name}"]},
        intrinsics=lens,
        depth=depth,
    )


def _notes(
    chosen: list[Member], sources: Mapping[str, Source], splits: Mapping[str, str], options: ExportOptions
) -> Iterator[str]:
    def of_all(count: int) -> str:
        return f"{count} of {len(chosen)} sessions"

    filled = {splits[member["session_id"]] for member in chosen}
    if empty := [split for split, share in zip(SPLITS, options.split, strict=True) if share and split not in filled]:
        yield f"Nothing in {' or '.join(empty)}: splits take whole sessions, and there are too few for these shares."
    if count := sum(not member["is_embedded"] for member in chosen):
        yield f"No embeddings for {of_all(count)}: among their near-duplicates, only exact copies share a split."
    with_input = [sources[member["session_id"]] for member in chosen if member["has_input"]]
    if UNBOUND_KEYS in options.without and (count := sum(not s.tables.rows["key_bindings"] for s in with_input)):
        yield f"No bindings for {of_all(count)}: all their keys are kept."
