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
        if(pose_is_metric, {{ motion.moving_mps }}, {{ motion.moving_share }} * usual_speed) as moving_from,
        coalesce(seems_moving, speed > 0 and coalesce(net_speed, speed) >= moving_from) as is_moving,
        {{ motion_class('is_moving', motion.rotating_dps) }} as motion_class
    from windows
    left join usual_speeds using (title)
),

-- An estimate has no sides, nor has a window that an earlier gamerec measured. They get the words that need none.
worded as (
    select
        *,
        case
            when abs(turn_up_dps) > greatest(abs(turn_right_dps), net_turn_dps / 2)
                then if(turn_up_dps > 0, 'tilts up', 'tilts down')
            when abs(turn_right_dps) > net_turn_dps / 2 then if(turn_right_dps > 0, 'turns right', 'turns left')
            else 'turns'
        end as turning,
        case
            when lateral_speed <= abs(forward_speed) then if(forward_speed >= 0, 'forward', 'backward')
            when abs(up_speed) > abs(right_speed) then if(up_speed > 0, 'up', 'down')
            when right_speed > 0 then 'right'
            when right_speed < 0 then 'left'
            else 'sideways'
        end as travelling,
        angular_rate_dps >= {{ motion.rotating_dps }} as looks_about
    from judged
)

select
    session_id,
    start_frame,
    end_frame,
    if(pose_is_metric, speed, null) as speed_mps, -- Mean speed, in metres a second; null without a known scale.
    speed as speed_units_per_s, -- Mean speed in the units of the session's pose; null for an estimate.
    angular_rate_dps,
    -- Where the camera went: still, pan (a net turn only), turn (a net turn and net travel), or for net travel only:
    -- forward, backward or lateral.
    motion_class,
    if(seems_moving is null, 'pose', 'picture') as source, -- pose, or picture for an estimate from tracked points.
    -- The angular rate that is left once turns to and fro have cancelled; null where an earlier gamerec measured the window.
    net_turn_dps,
    -- What the camera does, made by rule, such as "turns left while moving forward"; null without a class.
    case
        when motion_class = 'turn' then turning || ' while moving ' || travelling
        when motion_class = 'pan' then turning || ' on the spot'
        when motion_class != 'still' then 'moves ' || travelling || if(looks_about, ' while looking about', '')
        when motion_class is null then null
        when speed >= moving_from then 'moves to and fro'
        when looks_about then 'looks about on the spot'
        else 'stands still'
    end as description
from worded
