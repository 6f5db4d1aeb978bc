"""Keys that the supplier's frames table has lost, and with them their actions. Its other runs may show those."""

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.input_events import renamed_lists
from gamerec_platform.layouts.keys import virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.layouts.segments import fields
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.packed import PackedTable

MOST_RUNS_READ = 8  # Reading every run for each one would take quadratic time.
_HELD = """
    select distinct key from events where key is not null
    qualify type = 'key_down' and lead(frame) over (partition by key order by t_s, type) is distinct from frame
"""
_RUNS = """
    select session_id, run_id from segments
    where session_id = $session_id or game_id = (select any_value(game_id) from segments where session_id = $session_id)
    group by session_id, run_id
    order by session_id = $session_id desc, max(recorded_at) desc, session_id desc, run_id desc
"""


def lost_keys(files: LogFiles, events: PackedTable, rows: pa.Table) -> dict[str, list[str] | None]:
    """Return each key that is held past a frame's end and is in none of `rows`, with its actions if they are known."""
    segments, frames = files.named(fields.SEGMENTS), files.named(fields.FRAMES)
    listed = {*map(virtual_key_name, pc.unique(pc.list_flatten(rows["keys"])).drop_null().to_pylist())}
    own_run = files.recording.hints["where"]
    with connect() as db:
        presses = events.filter(events.is_in("type", ["key_down", "key_up"])).unpacked()
        held = db.register("events", presses).sql(_HELD).fetchall()
        lost: dict[str, list[str] | None] = {key: None for (key,) in sorted(held) if key not in listed}
        if not (lost and segments and frames) or rows["keys"].null_count == len(rows):
            return {}
        db.register("segments", files.parquet(segments, fields.SEGMENT_FIELDS, {}).unpacked())
        runs = db.sql(_RUNS, params={"session_id": own_run["session_id"]}).to_arrow_table().to_pylist()
    own = _bindings(rows)
    for run in [run for run in runs if run != own_run][:MOST_RUNS_READ]:
        try:
            theirs = _bindings(files.parquet(frames, fields.BINDING_FIELDS, run).unpacked())
        except ContentError:  # That run's own audit reports it.
            continue
        if all(theirs[key] == own[key] for key in theirs.keys() & own.keys()):  # Else its player bound other keys.
            lost |= {key: sorted(theirs[key]) for key in theirs.keys() & lost.keys() if lost[key] is None}
        if None not in lost.values():
            break
    return lost


def _bindings(rows: pa.Table) -> dict[str, set[str]]:
    """Return the actions that each key adds to those of the keys that are held with it, where some frames show that."""
    with connect() as db:
        named = pa.table({"keys": renamed_lists(rows["keys"], virtual_key_name), "actions": rows["actions"]})
        distinct = db.from_arrow(named.drop_null()).distinct().fetchall()
    always: dict[frozenset[str], set[str]] = {frozenset(): set()}
    for keys, actions in distinct:
        always[frozenset(keys)] = always.get(frozenset(keys), {*actions}) & {*actions} - {None}
    found: dict[str, set[str]] = {}
    for keys in sorted(always, key=lambda keys: (len(keys), sorted(map(str, keys)))):
        found = {key: always[keys] - always[keys - {key}] for key in keys if keys - {key} in always} | found
    return found
