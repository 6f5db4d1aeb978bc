"""Game state, carried forward to every frame."""

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.reading.casting import connect

# The state is put together only at the frames where some field changes.
_SNAPSHOTS = """
with latest as (
    select
        frame,
        field,
        arg_max(coalesce(to_json(value_text), to_json(if(isfinite(value), value, null)), 'null'), place) as value
    from records
    where frame is not null and field is not null
    group by all
),
changes as (
    from latest qualify value is distinct from lag(value) over (partition by field order by frame)
),
wanted as (
    from (select distinct frame from changes), (select distinct field from changes)
)
select wanted.frame, '{' || string_agg(to_json(field) || ':' || value, ',' order by field) || '}' as state
from wanted asof join changes using (field, frame)
group by wanted.frame
order by wanted.frame
"""


def carried_state(game_state: pa.Table, frames: int) -> pa.Array:
    """A JSON object for each frame; null before the first record."""
    if "value_text" not in game_state.column_names:
        game_state = game_state.append_column("value_text", pa.nulls(len(game_state), pa.string()))
    records = game_state.select(["frame", "field", "value", "value_text"])
    with connect() as db:
        db.register("records", records.append_column("place", pa.array(np.arange(len(records)))))
        snapshots = db.sql(_SNAPSHOTS).to_arrow_table()
    latest = np.searchsorted(snapshots["frame"].to_numpy(), np.arange(frames), side="right") - 1
    return snapshots["state"].take(pa.array(latest, mask=latest < 0))
