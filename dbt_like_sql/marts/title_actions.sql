-- One row per release, title and action.
{{ config(grain=['release', 'title', 'action']) }}
with known as (
    select release, title, {{ stable_sum('actions_known_s') }} as known_s
    from {{ ref('stg_release_sessions') }}
    group by all
),

held as (
    select release, title, action, count(*) as sessions, {{ stable_sum('held_s') }} as held_s
    from {{ ref('stg_release_sessions') }}
    join {{ ref('session_actions') }} using (session_id)
    group by all
)

select
    release,
    title,
    action,
    sessions,
    held_s,
    -- Share of the title's time with known actions. Actions overlap, so shares may add up to more than 1.
    {{ share('held_s', 'known_s') }} as share
from held
join known using (release, title)
