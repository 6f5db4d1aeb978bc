"""What is waiting for a decision, with the worst first.

The stretches come from the catalog and the labels from the store, so a decision counts without a new catalog.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.schemas import INT, TEXT, schema
from gamerec_platform.outputs.new_play import PADDING_IN_WORDS
from gamerec_platform.store.home import Home

Row = dict[str, Any]
EVERYTHING = "all"
KINDS = {EVERYTHING: "All", "fault": "Faults", "unproved": "Unproved", "padding": "Padding"}
SELECTION_PREFIX = "selection:"
SAID = schema(label_id=TEXT, session_id=TEXT, kind=TEXT, start_frame=INT, end_frame=INT)
PICKED = schema(selection=TEXT, rank=INT, session_id=TEXT, start_frame=INT, end_frame=INT)

TABLES = """
-- Spans of one name and session that touch or overlap, each run of them as one.
create temporary macro joined(spans) as table
    select name, session_id, min(start_frame) as start_frame, max(end_frame) as end_frame
    from (
        select *, count(*) filter (is_first) over (partition by name, session_id order by start_frame) as run
        from (
            select *, coalesce(start_frame > max(end_frame) over earlier, true) as is_first
            from query_table(spans)
            window earlier as (
                partition by name, session_id order by start_frame rows between unbounded preceding and 1 preceding
            )
        )
    )
    group by name, session_id, run;

-- A label that the catalog does not know yet is newer than its sessions, and so is not stale.
create temporary table decisions as
    select unnest([kind, 'either']) as name, session_id, start_frame, end_frame
    from said
    where kind = 'exclude' or label_id not in (select label_id from labels where is_stale);
create temporary table decided as from joined('decisions');

-- An accepted clip has lost its bar, and must come back as soon as its label is deleted.
create temporary table doubts as
    select 'unproved' as name, session_id, start_frame, end_frame, 'uncontrolled' in barred_for as is_uncontrolled
    from clips
    where not list_has_any(barred_for, ['misaligned', 'typing', 'menu', 'black', 'unfocused', 'zoomed']) and (
        list_has_any(barred_for, ['unproved', 'uncontrolled']) or is_accepted and exists (
            from sync_spans as spans
            where spans.session_id = clips.session_id and status != 'aligned'
                and spans.start_frame < clips.end_frame and spans.end_frame > clips.start_frame
        )
    );

create temporary table items as
with faults as (
    select
        session_id, severity, message,
        least(coalesce(start_frame, 0), frames - 1) as first_frame,
        greatest(least(coalesce(end_frame, frames), frames), first_frame + 1) as end_at
    from findings join sessions using (session_id)
    where severity in ('error', 'warning') and frames > 0
),

found as (
    select
        if(bool_or(severity = 'error'), 'fault', 'warning') as kind,
        'fault' as list,
        if(bool_or(severity = 'error'), 0, 1) as gravity,
        null::int as pick,
        session_id,
        first_frame,
        end_at,
        string_agg(message, ' ' order by severity, message) as why
    from faults
    group by session_id, first_frame, end_at

    union all
    select
        'unproved', 'unproved', 2, null, runs.session_id, runs.start_frame, runs.end_frame,
        if(
            bool_or(is_uncontrolled),
            'The camera moves, and the input does not explain it.',
            'No fault was found here, and nothing was proved.'
        )
    from joined('doubts') as runs
    join doubts on doubts.session_id = runs.session_id
        and doubts.start_frame >= runs.start_frame and doubts.end_frame <= runs.end_frame
    group by runs.session_id, runs.start_frame, runs.end_frame

    union all
    select
        'padding', 'padding', 3, null, session_id,
        least(round(start_s * fps)::int, frames - 1) as first_frame,
        greatest(if(end_s < duration_s, least(round(end_s * fps)::int, frames), frames), first_frame + 1),
        why
    from (
        select session_id, start_s, end_s, why from padding join padding_in_words using (kind)
        union all
        select
            session_id, start_s, end_s,
            'It repeats ' || string_agg(original_session_id, ', ' order by original_session_id) || '.'
        from shared_footage
        group by all
    )
    join sessions using (session_id)

    union all
    select
        'selection', 'selection:' || selection, 4, rank, session_id, start_frame, least(end_frame, frames),
        'Clip ' || rank || ' of the selection ' || selection || '.'
    from picked join sessions using (session_id)
    where start_frame < frames
)
select
    row_number() over (
        order by gravity, list, pick, (end_at - first_frame) / fps desc, session_id, first_frame
    ) as rank,
    kind, list, session_id, title, why,
    first_frame as start_frame,
    end_at as end_frame,
    first_frame / fps as start_s,
    (end_at - first_frame) / fps as duration_s,
    not exists (
        from decided
        where name = 'either' and decided.session_id = found.session_id
            and decided.start_frame <= first_frame and decided.end_frame >= end_at
    ) as is_open
from found join sessions using (session_id);
"""

OPEN = f"from items where is_open and $show in ('{EVERYTHING}', list)"

SESSIONS = """
with lengths as (
    select
        session_id,
        sum(end_frame - start_frame) filter (name = 'exclude') as excluded,
        sum(end_frame - start_frame) filter (name = 'either') as either
    from decided
    group by all
)
select
    session_id, title, verdict, duration_s,
    proved_s / nullif(duration_s, 0) as proved_share,
    least(coalesce(excluded, 0), frames) / nullif(frames, 0) as excluded_share,
    (coalesce(either, 0) - coalesce(excluded, 0)) / nullif(frames, 0) as accepted_share,
    (select count(*) from items where is_open and items.session_id = sessions.session_id) as open_items
from sessions left join lengths using (session_id)
where contains(lower(session_id), lower($named)) or contains(lower(title), lower($named))
order by session_id limit $limit offset $offset"""


class Queue:
    """A decided item keeps its rank, so that the next one can be found from it."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db

    def filters(self) -> dict[str, tuple[str, int]]:
        """For each value of `show`, its name in words and how many of its items are open."""
        counts = dict(
            self._db.sql("select list, count(*) filter (is_open) from items group by 1 order by 1").fetchall()
        )
        names = KINDS | {
            name: f"Selection {name.removeprefix(SELECTION_PREFIX)}" for name in counts if name not in KINDS
        }
        counts[EVERYTHING] = sum(counts.values())
        return {name: (words, counts.get(name, 0)) for name, words in names.items()}

    def open_items(self, show: str, limit: int, offset: int) -> list[Row]:
        return self._rows(f"{OPEN} order by rank limit $limit offset $offset", show=show, limit=limit, offset=offset)

    def beside(self, show: str, rank: int, backward: bool) -> Row | None:
        """The next open item. Going back also finds decided ones, so that a decision can be looked at again."""
        if backward:
            query = f"from items where $show in ('{EVERYTHING}', list) and rank < $rank order by rank desc limit 1"
        else:
            query = f"{OPEN} and rank > $rank order by rank limit 1"
        return next(iter(self._rows(query, show=show, rank=rank)), None)

    def find(self, session_id: str, start_frame: int, end_frame: int | None, rank: int) -> Row | None:
        """The item that had this rank. A run may have put others before it since."""
        query = """
            from items where session_id = $session and start_frame = $start and end_frame = $end
            order by abs(rank - $rank) limit 1"""
        return next(iter(self._rows(query, session=session_id, start=start_frame, end=end_frame, rank=rank)), None)

    def sessions(self, named: str, limit: int, offset: int) -> list[Row]:
        return self._rows(SESSIONS, named=named, limit=limit, offset=offset)

    def _rows(self, query: str, **parameters: object) -> list[Row]:
        return self._db.sql(query, params=parameters).to_arrow_table().to_pylist()


@contextmanager
def open_queue(home: Home) -> Iterator[Queue]:
    said = [
        label.model_dump(include=set(SAID.names))
        for own in home.labels.all()
        for label in own.labels
        if label.kind in ("exclude", "accept")
    ]
    picked = [PICKED.empty_table()]
    for selection in home.selections.all():
        clips, count = selection.clips, len(selection.clips.clip_id)
        columns = [selection.name] * count, range(1, count + 1), clips.session_id, clips.start_frame, clips.end_frame
        picked.append(pa.table(dict(zip(PICKED.names, columns, strict=True)), PICKED))
    with open_catalog(home.catalog) as db:
        db.register("said", pa.Table.from_pylist(said, SAID))
        db.register("padding_in_words", pa.table({"kind": [*PADDING_IN_WORDS], "why": [*PADDING_IN_WORDS.values()]}))
        db.register("picked", pa.concat_tables(picked))
        yield Queue(db.execute(TABLES))


def session_beside(home: Home, session_id: str, backward: bool) -> str | None:
    """In the order of the list of sessions."""
    wanted = "max(session_id) filter (session_id < ?)" if backward else "min(session_id) filter (session_id > ?)"
    with open_catalog(home.catalog) as db:
        return db.execute(f"select {wanted} from sessions", [session_id]).fetchall()[0][0]
