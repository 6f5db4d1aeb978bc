-- One row per release: the headline numbers, over its kept sessions.
{{ config(grain=['release']) }}
with totals as (
    select
        release,
        count(distinct title) as titles,
        {{ stable_sum('unproved_s') }} / 3600 as unproved_hours,
        {{ hours('proved_s is null') }} as untested_hours,
        {{ session_summary() }}
    from {{ ref('releases') }}
    left join {{ ref('stg_release_sessions') }} using (release)
    group by release
),

motion as (
    select release, {{ motion_summary() }}
    from {{ ref('releases') }}
    left join {{ ref('stg_release_motion') }} using (release)
    group by release
),

contents as (
    select
        release,
        count(*) filter (kind = 'event_kind') as event_kinds,
        count(*) filter (kind = 'state_field') as state_fields
    from {{ ref('releases') }}
    left join {{ ref('release_contents') }} using (release)
    group by release
),

members as (
    select
        release,
        count(*) filter (membership = 'excluded') as excluded_sessions,
        count(*) filter (membership = 'waiting') as waiting_sessions
    from {{ ref('releases') }}
    left join {{ ref('release_members') }} using (release)
    group by release
)

select
    release,
    titles, -- Number of titles.
    excluded_sessions, -- Number of withheld or unreadable sessions that were put in the release.
    waiting_sessions, -- Number of members that a step has yet to finish. No other column counts them.
    {{ columns_of(session_summary()) }}
    unproved_hours,
    untested_hours,
    {{ columns_of(motion_summary()) }}
    event_kinds, -- Number of kinds of game event.
    state_fields -- Number of game state fields.
from totals
join contents using (release)
join motion using (release)
join members using (release)
