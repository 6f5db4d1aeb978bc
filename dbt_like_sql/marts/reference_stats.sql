-- One row per set of reference trajectories, with the motion columns of release_stats.
{{ config(grain=['reference']) }}
select
    reference,
    count(distinct trajectory) as trajectories, -- Number of trajectories long enough for a window.
    {{ motion_summary(false) }}
from {{ ref('reference_windows') }}
group by reference
