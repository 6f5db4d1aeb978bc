"""Choose a release's sessions for an export from the catalog, and describe each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import duckdb

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import BY_RULE
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.wording import listed
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.named_actions import shared_names
from gamerec_platform.outputs.export.options import (
    AS_PLAYED,
    EVENTS,
    MIN_SIDE,
    NORMALS,
    SAME_RATE,
    SPLITS,
    STATE,
    UNBOUND_KEYS,
    ExportOptions,
)
from gamerec_platform.outputs.export.other_streams import streams_in
from gamerec_platform.outputs.export.plan import (
    NOT_SELECTED,
    DepthConstants,
    Description,
    ExportedLens,
    Picked,
    Plan,
    PlannedSession,
    Source,
)
from gamerec_platform.outputs.export.splits import Stratum, assign_splits, related_sessions
from gamerec_platform.outputs.gate import copied_spans

Member = dict[str, Any]

MEMBERS = """
    select session_id, title, sync_status, fps, width, height, fx, fy, cx, cy, audit_mode, proved_s,
        has_input, has_pose, has_depth, pose_is_metric, depth_is_metric,
        depth_lag_frames, pose_lag_frames, input_lag_frames, has_audio, deg_per_count_x, deg_per_count_y,
        session_id in (select session_id from session_stats where embedded_samples > 0) as is_embedded
    from release_members left join sessions using (session_id)
    where release = $release
    order by session_id
"""
CAPTIONS = """
    select session_id, list((start_frame, end_frame, caption, caption_source) order by start_frame)
    from clips where session_id in (select session_id from release_members where release = $release) group by all
"""
# An action that a session neither binds nor uses may be one that its game lacks, or that its log leaves out.
KNOWN_ACTIONS = """
    select session_id, list(distinct action) from (
        select session_id, action from key_bindings union all select session_id, action from session_actions
    ) group by all
"""
HELD_OUT = SPLITS[-1]


def plan_export(
    db: duckdb.DuckDBPyConnection,
    release: str,
    sources: Mapping[str, Source],
    options: ExportOptions,
    exported: Mapping[str, str],
    anonymizer: Anonymizer | None = None,
) -> Plan:
    """`sources` holds the release's kept sessions, and `exported` the splits that sessions were exported in before."""
    members = db.sql(MEMBERS, params={"release": release}).to_arrow_table().to_pylist()
    # All that some export could hold are dealt, so that no flag but the shares and the seed moves a session.
    strata = {
        name: (member["sync_status"] == "unverified", member["title"])
        for member in members
        if (name := member["session_id"]) in sources and sources[name].clearance.record.trainable
    }
    splits = _splits(strata, related_sessions(db), options, exported)
    barred = {member["session_id"]: _why_left_out(member, sources, splits, options) for member in members}
    chosen = [member for member in members if not barred[member["session_id"]]]
    if options.format == "lerobot" and any(member["has_input"] for member in chosen):
        # Its training reads no mask, and would learn that these players did nothing.
        barred |= {member["session_id"]: "without input" for member in chosen if not member["has_input"]}
        chosen = [member for member in chosen if member["has_input"]]
    copied_s = defaultdict(list)
    for span in copied_spans(db, [member["session_id"] for member in chosen]).to_pylist():
        if Bar.DUPLICATES in sources[span["session_id"]].clearance.purpose:
            copied_s[span["session_id"]].append((span["start_s"], span["end_s"]))

    size, described = _size([_shown_size(member, sources[member["session_id"]]) for member in chosen], options), []
    listed_clips = db.execute(CAPTIONS, {"release": release}).fetchall()
    captions = {name: [Picked(*clip) for clip in clips] for name, clips in listed_clips}
    actions = dict(db.execute(KNOWN_ACTIONS).fetchall())
    for member in chosen:
        name = member["session_id"]
        member["named_actions"] = shared_names(actions.get(name, ()))
        description = _describe(member, sources[name], splits[name], size, options)
        if anonymizer:
            stand_ins = {"session_id": anonymizer.session(name), "title": anonymizer.title(member["title"])}
            description = description.model_copy(update=stand_ins)
        own = captions.get(name, [])
        if picked := sources[name].picked:
            own = [_as_labelled(each, own) for each in picked]
        described.append((replace(sources[name], copied_s=copied_s[name], captions=own), description))
    if described and (lacking := set(options.streams).difference(*(each.streams for _, each in described))):
        there = set().union(*(streams_in(sources[member["session_id"]], member["has_audio"]) for member in chosen))
        faulty = {name for member in chosen for name in sources[member["session_id"]].audit.facts["faulty_streams"]}
        wanted = listed(sorted(lacking), 5) + (" without a fault, which `findings` names" if lacking & faulty else "")
        raise UsageError(f"no session has {wanted}; they have {', '.join(sorted(there)) or 'none'}")
    described.sort(key=lambda pair: (SPLITS.index(pair[1].split), pair[1].session_id))
    scrub = anonymizer.scrub if anonymizer else str
    return Plan(
        release=scrub(release),
        options=replace(
            options,
            selection=options.selection and scrub(options.selection),
            hold_out=tuple(map(scrub, options.hold_out)),
        ),
        size=size,
        sessions=tuple(PlannedSession(number, *pair) for number, pair in enumerate(described)),
        left_out={
            reason: [name for name in barred if barred[name] == reason]
            for reason in sorted(set(filter(None, barred.values())))
        },
        notes=tuple(_notes(chosen, sources, splits, options)),
        split_scheme=options.split_scheme,
        scrub=scrub,
    )


def _as_labelled(picked: Picked, clips: list[Picked]) -> Picked:
    """A selection holds captions that were made by rule. Return its clip with a label's caption, if there is one."""
    middle = (picked.start_frame + picked.end_frame) // 2
    now = next((clip for clip in clips if clip.start_frame <= middle < clip.end_frame), picked)
    return picked if now.source == BY_RULE else picked._replace(caption=now.caption, source=now.source)


def _splits(
    strata: Mapping[str, Stratum], related: list[tuple[str, str]], options: ExportOptions, exported: Mapping[str, str]
) -> dict[str, str]:
    """A session that is related to a held-out one gets no split, since it would give the test away."""
    if not options.hold_out:
        return assign_splits(strata, related, options.split, options.seed, exported)
    titles = {title for _, title in strata.values()}
    if unknown := set(options.hold_out) - titles:
        raise UsageError(f"--hold-out: there is no title {min(unknown)!r}, only {listed(sorted(titles), 20)}")
    held = {name: HELD_OUT for name, (_, title) in strata.items() if title in options.hold_out}
    dealt = assign_splits(strata, related, (*options.split[:2], 0), options.seed, {**exported, **held})
    return {name: split for name, split in dealt.items() if name in held or split != HELD_OUT}


def _why_left_out(
    member: Member, sources: Mapping[str, Source], splits: Mapping[str, str], options: ExportOptions
) -> str | None:
    if (source := sources.get(member["session_id"])) is None:
        return member["sync_status"] or "unfinished"
    if options.selection and not source.picked:
        return NOT_SELECTED if source.picked is None else "changed since the selection"
    if refusal := source.clearance.refusal:
        return str(refusal)
    if member["session_id"] not in splits:
        return "related to sessions of two splits"
    return f"slower than {options.fps} fps" if member["fps"] < SAME_RATE * options.fps else None


def _shown_size(member: Member, source: Source) -> tuple[int, int]:
    """Return the picture's size in square pixels."""
    return round(member["width"] * source.tables.facts["pixel_aspect"]), member["height"]


def _size(shown: list[tuple[int, int]], options: ExportOptions) -> tuple[int, int]:
    counts = Counter(shown)
    width, height = options.size or max(sorted(counts), key=counts.__getitem__, default=(MIN_SIDE, MIN_SIDE))
    return max(width // 2 * 2, MIN_SIDE), max(height // 2 * 2, MIN_SIDE)


def _describe(member: Member, source: Source, split: str, size: tuple[int, int], options: ExportOptions) -> Description:
    box = Box.fitted(_shown_size(member, source), size, options.fit)
    across, down = box.size[0] / member["width"], box.size[1] / member["height"]
    lens = depth = None
    if member["fx"] is not None:
        centre = box.left + member["cx"] * across, box.top + member["cy"] * down
        lens = ExportedLens(fx=member["fx"] * across, fy=member["fy"] * down, cx=centre[0], cy=centre[1])
    if options.depth and member["has_depth"] and (encoding := source.recording.depth):
        encoding = Repair.of(source.audit.facts).encoding(encoding)
        encoding = encoding.in_16_bits() if source.recording.depth_values else encoding
        depth = DepthConstants(**encoding.model_dump(), is_metric=member["depth_is_metric"])
    as_they_are = ("session_id", "title", "sync_status", "has_input", "has_pose", "pose_is_metric", "named_actions")
    lags = {name: member[f"{name}_lag_frames"] for name in AUDITED_STREAMS if member[f"has_{name}"]}
    stay = ("input",) if options.input_timing == AS_PLAYED else ()
    moved = {name: lag for name, lag in lags.items() if lag and name not in stay}
    streams = tuple(sorted(streams_in(source, member["has_audio"]).intersection(options.streams)))
    moved |= {name: lag for name, lag in source.audit.facts["picture_lags"].items() if name in streams}
    return Description(
        **{name: member[name] for name in as_they_are},
        split=split,
        source_fps=member["fps"],
        shift_frames=source.audit.facts["shifts"],
        lag_frames=lags | dict.fromkeys(moved, 0),
        timing_frames=moved,
        deg_per_count=(member["deg_per_count_x"], member["deg_per_count_y"]),
        streams=streams,
        normals_axes=source.audit.facts["normals_axes"] if NORMALS in streams else None,
        intrinsics=lens,
        depth=depth,
        picture_box=None if box == (0, 0, *size) else box,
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
    if count := sum(member["proved_s"] is None and member["audit_mode"] == "full" for member in chosen):
        yield f"An earlier audit judged {of_all(count)}, and proved no frame: run their sources again for that."
    audits = [sources[member["session_id"]].audit.facts for member in chosen]
    held = [streams_in(sources[member["session_id"]], member["has_audio"]) for member in chosen]
    for stream in (stream for stream in options.streams if stream not in (EVENTS, STATE)):
        if count := sum(stream in audit["faulty_streams"] for audit in audits):
            yield f"No {stream} for {of_all(count)}: the audit found a fault in that stream, which `findings` names."
        if count := sum(stream in own - {*audit["timed_streams"]} for own, audit in zip(held, audits, strict=True)):
            yield f"The lag of {stream} is not measured for {of_all(count)}, so it is exported as it was delivered."
    with_input = [sources[member["session_id"]] for member in chosen if member["has_input"]]
    if UNBOUND_KEYS in options.without and (count := sum(not s.tables.rows["key_bindings"] for s in with_input)):
        yield f"No bindings for {of_all(count)}: all their keys are kept."
