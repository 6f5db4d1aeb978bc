-- One row per whole window of camera motion. A teleport voids its window.
-- Where the pose is absent or has a gap, the window is estimated from the picture.
{{ config(grain=['session_id', 'start_frame'], depends_on='title') }}
with windows as (
    select windows.*, title, pose_is_metric
    from {{ source('motion_windows') }} as windows
    left join {{ ref('sessions') }} using (session_id)
),

distance_covered as (
    select
        title,
        speed,
        sum(speed) over (partition by title order by speed) as up_to_this_speed
    from windows
    where not pose_is_metric and speed > 0
),

-- The speed below which half of the distance is covered. Unlike the median, idling does not pull it down.
usual_speeds as (
    select title, min(speed) as usual_speed
    from (
        from distance_covered
        qualify up_to_this_speed >= max(up_to_this_speed) over (partition by title) / 2
    )
    group by title
),

judged as (
    select
        *,
        case
            when seems_moving is not null then seems_moving
            when pose_is_metric then speed >= {{ motion.moving_mps }}
            else speed > 0 and speed >= {{ motion.moving_share }} * usual_speed
        end as is_moving
    from windows
    left join usual_speeds using (title)
)

select
    session_id,
    start_frame,
    end_frame,
    if(pose_is_metric, speed, null) as speed_mps, -- Mean speed, in metres a second; null without a known scale.
    speed as speed_units_per_s, -- Mean speed in the units of the session's pose; null for an estimate.
    angular_rate_dps,
    -- still, pan (rotating only), turn (moving and rotating), or for moving only: forward, backward or lateral.
    {{ motion_class('is_moving', motion.rotating_dps) }} as motion_class,
    if(seems_moving is null, 'pose', 'picture') as source -- pose, or picture for an estimate from tracked points.
from judged
