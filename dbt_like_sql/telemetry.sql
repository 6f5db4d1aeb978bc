-- One row per record of an optional telemetry file that has no model of its own. The source's own fields follow the columns listed.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    * exclude (session_id, frame)
from {{ source(this) }}
