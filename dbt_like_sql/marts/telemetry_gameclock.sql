-- One row per reading of the game's own clock in a kept session.
-- A listed field that the source lacks is null, and the source's other fields follow.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    value, -- The time in the game, in the source's unit.
    * exclude (session_id, frame, value)
from (
    select null::double as value where false
    union all by name
    from {{ source('telemetry_gameclock') }}
)
