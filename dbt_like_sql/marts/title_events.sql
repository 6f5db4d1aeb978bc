-- One row per release, title and kind of game event.
{{ config(grain=['release', 'title', 'kind']) }}
select
    release,
    title,
    kind, -- The kind of event, as the source names it.
    count(*) as sessions,
    sum(events)::bigint as events -- Number of events.
from {{ ref('stg_release_sessions') }}
join {{ ref('session_events') }} using (session_id)
where stream = 'events'
group by all
