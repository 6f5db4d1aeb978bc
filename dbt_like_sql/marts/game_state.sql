-- One row per record of game state of a kept session. The source's own fields follow the columns listed.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    field, -- The name of the state field, as the source gives it.
    value, -- The value, where it is a number.
    value_text, -- The value, where it is not a number.
    * exclude (session_id, frame, field, value, value_text)
from {{ source('game_state') }}
