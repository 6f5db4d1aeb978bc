-- One row per ordered pair of releases: the sessions that they share and do not.
{{ config(grain=['release', 'against']) }}
with pairs as (
    select this.release, other.release as against
    from {{ ref('releases') }} as this
    join {{ ref('releases') }} as other on this.release != other.release
),

sides as (
    select release, against, session_id, duration_s, true as is_this
    from pairs
    join {{ ref('stg_release_sessions') }} using (release)
    union all
    select pairs.release, against, session_id, duration_s, false
    from pairs
    join {{ ref('stg_release_sessions') }} as members on members.release = against
),

changes as (
    select
        release,
        against,
        session_id,
        duration_s,
        case when count(*) = 2 then 'shared' when bool_or(is_this) then 'new' else 'dropped' end as change
    from sides
    group by all
)

select
    release,
    against, -- The release that this one is compared with.
    count(*) filter (change = 'new') as new_sessions, -- Sessions in this release only.
    {{ hours("change = 'new'") }} as new_hours, -- Their hours.
    count(*) filter (change = 'shared') as shared_sessions, -- Sessions in both.
    count(*) filter (change = 'dropped') as dropped_sessions, -- Sessions in the other release only.
    {{ hours("change = 'dropped'") }} as dropped_hours -- Their hours.
from pairs
left join changes using (release, against)
group by release, against
