-- The classed motion windows of each clip. One is new if its description is not that of the one before.
{{ config(materialized='table') }}
select
    clip_id,
    motion_windows.start_frame,
    motion_class,
    description,
    description is distinct from lag(description) over (partition by clip_id order by motion_windows.start_frame) as is_new
from {{ ref('motion_windows') }}
asof join {{ ref('stg_clips') }} as spans
    on spans.session_id = motion_windows.session_id
    and (motion_windows.start_frame + motion_windows.end_frame) // 2 >= spans.start_frame
where motion_class is not null
