-- One row per window of a reference trajectory, measured like motion_windows.
{{ config(grain=['reference', 'trajectory', 'start_frame']) }}
with windows as (
    select *, if(is_metric, speed, null) as speed_mps
    from {{ source('reference_windows') }}
)

select
    reference,
    trajectory, -- The trajectory's file.
    start_frame, -- Index of the window's first pose.
    speed_mps, -- Mean speed, in metres a second; null without a scale.
    angular_rate_dps,
    net_turn_dps, -- As in motion_windows.
    -- As in motion_windows; null without a scale, where only rotation counts.
    {{ motion_class('if(is_metric, coalesce(net_speed, speed), null) >= ' ~ motion.moving_mps, motion.rotating_dps) }} as motion_class
from windows
