-- One row per clip and sampled frame that stands for it: those inside it, or else the nearest of its unbroken stretch.
{{ config(grain=['clip_id', 'frame']) }}
with placed as (
    select spans.*, frame
    from (select session_id, frame from {{ ref('sampled_frames') }} where not is_blank) as samples
    asof join {{ ref('stg_clips') }} as spans on spans.session_id = samples.session_id and frame >= start_frame
),

bare as (
    select *, (start_frame + end_frame) // 2 as middle from {{ ref('stg_clips') }} anti join placed using (clip_id)
),

neighbours as (
    {%- for side in ['>=', '<='] %}
    select bare.clip_id, bare.session_id, frame, abs(frame - middle) as distance
    from bare asof join placed on bare.session_id = placed.session_id and bare.stretch = placed.stretch and middle {{ side }} frame
    {{ 'union all' if loop.first }}
    {%- endfor %}
)

select
    clip_id,
    session_id,
    frame,
    is_inside -- False where the sample is borrowed from a neighbouring clip.
from (
    select clip_id, session_id, frame, true as is_inside from placed
    union all
    select clip_id, session_id, arg_min(frame, (distance, frame)), false from neighbours group by clip_id, session_id
)
