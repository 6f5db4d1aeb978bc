-- One row per session and kind of input event, kind of game event or game state field.
{{ config(grain=['session_id', 'stream', 'kind'], depends_on='session') }}
with counted as (
    select session_id, 'input' as stream, type as kind, count(*) as events from {{ ref('input_events') }} group by all
    union all
    select session_id, 'events', kind, count(*) from {{ ref('game_events') }} group by all
    union all
    select session_id, 'state', field, count(*) from {{ ref('game_state') }} group by all
)

select
    session_id,
    stream, -- input, events or state.
    kind, -- The type of input event, the kind of game event, or the state field.
    events -- Number of records.
from counted
