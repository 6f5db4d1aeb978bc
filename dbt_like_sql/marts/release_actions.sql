-- One row per release and action.
{{ config(grain=['release', 'action']) }}
with known as (
    select release, {{ stable_sum('actions_known_s') }} as known_s
    from {{ ref('stg_release_sessions') }}
    group by all
),

held as (
    select release, action, count(*) as titles, {{ stable_sum('held_s') }} as held_s
    from {{ ref('title_actions') }}
    group by all
)

select
    release,
    action,
    titles, -- Number of titles with the action.
    held_s,
    -- Share of the release's time with known actions. Actions overlap, so shares may add up to more than 1.
    {{ share('held_s', 'known_s') }} as share,
    row_number() over (partition by release order by held_s desc, action) as rank -- 1 for the action held longest.
from held
join known using (release)
