-- One row per point on the route of a session in title_examples, thinned to at most 1,000 points a session.
{{ config(grain=['session_id', 'frame'], depends_on='title') }}
with examples as (
    select session_id, ceil(frames / 1000)::integer as stride
    from {{ ref('sessions') }}
    where has_pose and session_id in (select session_id from {{ ref('title_examples') }})
)

select
    session_id,
    frame,
    t_s,
    pos_x, -- As in frames; null in a gap of the pose.
    pos_y, -- As in frames.
    pos_z -- As in frames.
from {{ ref('frames') }}
join examples using (session_id)
where frame % stride = 0
