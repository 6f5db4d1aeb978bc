-- One row per record of a kept session's inventory.
-- A listed field that the source lacks is null, and the source's other fields follow.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    item_name, -- The item, as the source names it.
    count, -- How many of it the player has.
    * exclude (session_id, frame, item_name, count)
from (
    select null::text as item_name, null::integer as count where false
    union all by name
    from {{ source('telemetry_inventory') }}
)
