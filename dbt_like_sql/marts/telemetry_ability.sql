-- One row per record of a kept session's abilities.
-- A listed field that the source lacks is null, and the source's other fields follow.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    name, -- The ability, as the source names it.
    level, -- Its level from this frame on.
    * exclude (session_id, frame, name, level)
from (
    select null::text as name, null::integer as level where false
    union all by name
    from {{ source('telemetry_ability') }}
)
