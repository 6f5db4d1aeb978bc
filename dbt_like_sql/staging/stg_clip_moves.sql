-- The first four moves of the camera in each clip, in words.
{{ config(materialized='table') }}
select
    clip_id,
    concat_ws(', then ', description{% for later in (1, 2, 3) %}, lead(description, {{ later }}) over in_order{% endfor %})
        || if(lead(is_new, 4) over in_order, ', and so on', '') as moves
from {{ ref('stg_clip_windows') }}
where is_new
window in_order as (partition by clip_id order by start_frame)
qualify lag(is_new) over in_order is null
