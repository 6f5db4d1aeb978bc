-- One row per record of a kept session's quests.
-- A listed field that the source lacks is null, and the source's other fields follow.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    quest, -- The quest, as the source names it.
    state, -- Its state from this frame on, such as active.
    * exclude (session_id, frame, quest, state)
from (
    select null::text as quest, null::text as state where false
    union all by name
    from {{ source('telemetry_quest') }}
)
