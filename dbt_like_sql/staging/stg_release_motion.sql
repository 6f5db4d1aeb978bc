-- The motion windows of each release.
select
    release,
    title,
    speed_mps,
    angular_rate_dps,
    motion_class,
    motion_windows.source
from {{ ref('stg_release_sessions') }}
join {{ ref('motion_windows') }} using (session_id)
