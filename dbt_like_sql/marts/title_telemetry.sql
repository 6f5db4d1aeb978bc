-- One row per release, title and kind of telemetry that its kept sessions have, besides game events and game state.
{{ config(grain=['release', 'title', 'kind']) }}
select
    release,
    title,
    kind, -- inventory, quest, ability, gameclock or annotation.
    count(*) as sessions, -- Number of sessions that have it.
    sum(records)::bigint as records -- Number of records.
from {{ ref('stg_release_sessions') }}
join {{ ref('session_telemetry') }} using (session_id)
group by all
