-- One row per release and title, over its kept sessions.
{{ config(grain=['release', 'title']) }}
with totals as (
    select
        release,
        title,
        {{ stable_sum('unproved_s') }} / 3600 as unproved_hours,
        {{ hours('proved_s is null') }} as untested_hours,
        {{ session_summary() }}
    from {{ ref('stg_release_sessions') }}
    group by release, title
),

motion as (
    select release, title, {{ motion_summary() }}
    from totals
    left join {{ ref('stg_release_motion') }} using (release, title)
    group by release, title
)

select
    release,
    title,
    {{ columns_of(session_summary()) }}
    unproved_hours,
    untested_hours,
    {{ columns_of(motion_summary()) }}
from totals
join motion using (release, title)
