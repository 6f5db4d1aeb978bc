-- One row per game event of a kept session. The source's own fields follow the columns listed.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    kind, -- The kind of event, as the source names it.
    * exclude (session_id, frame, kind)
from {{ source('game_events') }}
