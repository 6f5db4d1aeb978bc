"""Fill a budget with a release's most varied clips."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.catalog.confinement import clips_where
from gamerec_platform.catalog.database import identifier
from gamerec_platform.contribution import Vectors, vendi_of
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import ContributionSettings
from gamerec_platform.model.wording import counted, duration, listed
from gamerec_platform.outputs.gate import TRAINING, UNPROVED, Purpose, copied_spans
from gamerec_platform.outputs.selection.looks import in_memory, looks_of, register_places
from gamerec_platform.outputs.selection.variety import balanced, gains, within
from gamerec_platform.steps.release.samples import Reader
from gamerec_platform.store.records import PickedClips, Rule, Selection

UNPICKED, UNWANTED, UNLISTED, UNEMBEDDED = "beyond the budget", "not wanted by --where", "not listed", "no embedding"
SHORTEST_S = 2
LAST_ROW_S = 0.1  # A clip's last row may lead to no picture, and an export then drops it.
LEAN = 1.0  # a clip that is one standard deviation nearer to the text weighs e to this power as much
RANDOM_PICKS = 3
MOST_EXAMPLES = 60  # So many of the clips that one reason leaves out are kept for the sheet.
UNCLIPPED = """
select session_id, kept_s from sessions
where not trainable and session_id in (select session_id from release_sessions where release = ?)
order by session_id
"""
LIFTS = {"menus": {Bar.MENU}, "duplicates": {Bar.DUPLICATES}, "unverified": UNPROVED}  # by --include
ALLOWED = f"""
select
    clip_id,
    session_id,
    start_frame,
    start_s,
    clips.duration_s,
    shifted_s,
    case
        when $is_listed and clip_id not in (from listed) then '{UNLISTED}'
        when clip_id not in (from wanted) then '{UNWANTED}'
        when barred_for is null then 'cut by an earlier gamerec'
        when list_has_any(barred_for, $bars)
            then replace(list_filter(barred_for, lambda bar: bar in $bars)[1], 'menu', 'menus')
        when refusal is not null and not (refusal = '{Bar.UNVERIFIED}' and is_accepted) then refusal
        when $is_listed or 'padding' in $include then null
        when idle_share > 0.5 then if('idle' in $include, null, 'idle')
        when padding != 'loop' then 'padding'  -- A loop is a duplicate.
    end as reason
from clips
semi join (from release_sessions where release = $release) using (session_id)
left join refusals using (session_id)
-- An export takes out each stream's lag, which costs rows at both ends of a stretch.
join (
    select
        session_id,
        (greatest(depth_lag_frames, pose_lag_frames, input_lag_frames, 0)
            - least(depth_lag_frames, pose_lag_frames, input_lag_frames, 0)) / fps as shifted_s
    from sessions
) using (session_id)
"""
CONSIDERED = f"""
select
    clip_id,
    duration_s,
    case
        when reason is not null then reason
        when exists (
            from copied
            where copied.session_id = allowed.session_id
                and copied.start_s < allowed.start_s + duration_s - 1e-3 and allowed.start_s < copied.end_s - 1e-3
        ) then 'duplicates'
        when duration_s - shifted_s < $shortest_s and 'short' not in $include then 'short'
        when clip_id not in (
            select clip_id from clip_samples
            semi join (from sampled_frames where embedding_length is not null) using (session_id, frame)
        ) and $needs_embeddings then '{UNEMBEDDED}'
    end as reason
from allowed
order by session_id, start_frame
"""
# A label's caption can be taken back, so a selection holds none.
AS_STORED = """
select clip_id, session_id, title, start_frame, end_frame, duration_s, rule_caption as caption
from clips join places using (clip_id)
order by place
"""


@dataclass(frozen=True)
class ExportTerms:
    """What the export of a selection will hold its clips to, so that none is picked in vain."""

    refusals: Mapping[str, Bar]  # The sessions that the gate refuses, by id.
    piece_s: float


def lifted_by(rule: Rule) -> Purpose:
    return frozenset(bar for word in rule.include for bar in LIFTS.get(word, ()))


def considered(db: duckdb.DuckDBPyConnection, rule: Rule, terms: ExportTerms) -> pa.Table:
    """The id and length of each of the release's clips, and the `reason` for which it cannot be picked, if any."""
    bars, is_listed, include = TRAINING - lifted_by(rule), rule.listed is not None, ["", *rule.include]
    refusals = {"session_id": list(terms.refusals), "refusal": list(map(str, terms.refusals.values()))}
    db.register("refusals", pa.table({name: pa.array(values, pa.string()) for name, values in refusals.items()}))
    db.register("wanted", clips_where(db, rule.where))
    db.register("listed", pa.table({"clip_id": pa.array(rule.listed or [], pa.string())}))
    given = {"release": rule.release, "include": include, "is_listed": is_listed, "bars": list(map(str, bars))}
    db.register("allowed", allowed := db.sql(ALLOWED, params=given).to_arrow_table())
    rivals = pc.unique(allowed.filter(pc.field("reason").is_null())["session_id"]).to_pylist()
    db.register("copied", copied_spans(db, rivals if Bar.DUPLICATES in bars else []))
    given = {
        "include": include,
        "shortest_s": max(terms.piece_s + LAST_ROW_S, 0 if is_listed else SHORTEST_S),
        "needs_embeddings": bool(rule.budget or rule.like) and not is_listed,
    }
    every = db.sql(CONSIDERED, params=given).to_arrow_table()
    db.unregister("allowed").unregister("wanted")  # They are large, and the looks need the room.
    return every


def select_clips(
    db: duckdb.DuckDBPyConnection,
    name: str,
    rule: Rule,
    terms: ExportTerms,
    settings: ContributionSettings,
    embed_text: Callable[[str], np.ndarray],
    read: Reader,
) -> Selection:
    every = considered(db, rule, terms)
    clips = every.filter(pc.field("reason").is_null())
    _check(every, clips, rule)
    lengths_s, groups = clips["duration_s"].to_numpy(), [_codes(db, clips, column) for column in rule.balance]
    budget_s, looks = _budget_s(every, lengths_s, rule), looks_of(db, clips, read)
    if rule.listed is not None:
        order = np.argsort(pc.index_in(clips["clip_id"], pa.array(rule.listed)).to_numpy())
    elif looks is None:
        order = np.arange(len(clips))
    else:
        order = _by_variety(looks, embed_text(rule.like) if rule.like else None, settings)
    chosen = within(balanced(order, lengths_s, groups), lengths_s, budget_s)
    picked = clips.take(chosen)
    left_out = every.filter(pc.invert(pc.is_in(every["clip_id"], picked["clip_id"])))
    left_out = left_out.drop_columns("reason").append_column("reason", left_out["reason"].fill_null(UNPICKED))
    totals = left_out.group_by("reason").aggregate([("duration_s", "count"), ("duration_s", "sum")]).sort_by("reason")
    vendi, random_vendi = (None, None) if looks is None else _scores(looks, chosen, settings)
    return Selection(
        name=name,
        rule=rule,
        clips=_as_stored(db, picked),
        left_out={reason: (count, seconds) for reason, count, seconds in map(dict.values, totals.to_pylist())},
        vendi=vendi,
        random_vendi=random_vendi,
        examples={reason: _examples(db, left_out, reason) for reason in totals["reason"].to_pylist()},
        unclipped=dict(db.execute(UNCLIPPED, [rule.release]).fetchall()),
    )


def _as_stored(db: duckdb.DuckDBPyConnection, clips: pa.Table) -> PickedClips:
    register_places(db, clips)
    return PickedClips(**db.sql(AS_STORED).to_arrow_table().to_pydict())


def _examples(db: duckdb.DuckDBPyConnection, left_out: pa.Table, reason: str) -> PickedClips:
    own = left_out.filter(pc.field("reason") == reason)
    return _as_stored(db, own.take(np.arange(0, len(own), -(-len(own) // MOST_EXAMPLES))))


def _check(every: pa.Table, clips: pa.Table, rule: Rule) -> None:
    ids = pa.array(rule.listed or [], pa.string())
    if unknown := sorted({*ids.filter(pc.invert(pc.is_in(ids, every["clip_id"]))).to_pylist()}):
        raise UsageError(f"the release {rule.release!r} has no clip {listed(unknown, 5)}; the `clips` table lists them")
    if len(clips):
        return
    counts = {row["values"]: row["counts"] for row in pc.value_counts(every["reason"]).to_pylist()}
    advice = "; `gamerec run` without --no-embed embeds them" * (UNEMBEDDED in counts)
    advice += "; `--include unverified` takes sessions whose alignment is unproven" * bool(UNPROVED & counts.keys())
    if counts.keys() & {"cut by an earlier gamerec", Bar.STALE_VERDICT}:
        advice += "; `gamerec run` brings the home up to date"
    reasons = listed(f"{reason}: {count}" for reason, count in counts.items()) if counts else "it has none"
    raise UsageError(f"no clip of the release {rule.release!r} can be picked ({reasons}){advice}")


def _budget_s(every: pa.Table, lengths_s: np.ndarray, rule: Rule) -> float:
    """A share is of the clips that were asked for, whether or not they can be picked."""
    if not rule.budget:
        return float(lengths_s.sum())
    amount, is_share = rule.amount
    asked = every.filter(pc.invert(pc.is_in(every["reason"], pa.array([UNWANTED, UNLISTED]))))
    budget_s = amount * pc.sum(asked["duration_s"]).as_py() if is_share else amount
    if budget_s + 1e-6 < lengths_s.min():
        shortest = duration(lengths_s.min() / 3600)
        raise UsageError(
            f"no clip fits in {rule.budget}, which is {duration(budget_s / 3600)}; the shortest is {shortest}"
        )
    if budget_s > lengths_s.sum() + 1e-6 and not is_share:
        there = f"{counted(len(lengths_s), 'clip')}, {duration(lengths_s.sum() / 3600)} in all"
        raise UsageError(f"{rule.budget} cannot be filled from {there}; without --budget, all of those are taken")
    return float(budget_s)


def _codes(db: duckdb.DuckDBPyConnection, clips: pa.Table, column: str) -> np.ndarray:
    if column.lower() not in (names := db.table("clips").columns):
        raise UsageError(f"--balance takes columns of `clips`, and {column!r} is none of {listed(names)}")
    register_places(db, clips)
    ranks = f"select dense_rank() over (order by {identifier(column)}) from clips join places using (clip_id)"
    return db.sql(f"{ranks} order by place").to_arrow_table()[0].to_numpy()


def _by_variety(looks: Vectors, text: np.ndarray | None, settings: ContributionSettings) -> np.ndarray:
    held, nearness = in_memory(looks, text)
    weights = np.exp(LEAN * (nearness - nearness.max()) / (nearness.std() + 1e-9))
    return np.argsort(-gains(held, weights, settings.kernel_scale), kind="stable")


def _scores(looks: Vectors, chosen: np.ndarray, settings: ContributionSettings) -> tuple[float, float]:
    """Of the pick, and the mean of a few random picks of as many clips."""
    random, size = np.random.default_rng(settings.seed), min(len(chosen), settings.draw_size)
    draws = [random.choice(rows, size, False) for rows in (chosen, *[np.arange(len(looks))] * RANDOM_PICKS)]
    own, *others = (
        vendi_of(draw, settings.kernel_scale) for draw in np.split(looks[np.concatenate(draws)], len(draws))
    )
    return own, float(np.mean(others))
