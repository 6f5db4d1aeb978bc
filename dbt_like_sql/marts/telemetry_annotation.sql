-- One row per span that the supplier of a kept session annotated. `frame` is its first.
-- A listed field that the source lacks is null, and the source's other fields follow.
{{ config(materialized='view', open_ended=true) }}
select
    session_id,
    frame,
    end_frame, -- The frame after the last.
    label, -- What the supplier says of the span.
    * exclude (session_id, frame, end_frame, label)
from (
    select null::integer as end_frame, null::text as label where false
    union all by name
    from {{ source('telemetry_annotation') }}
)
