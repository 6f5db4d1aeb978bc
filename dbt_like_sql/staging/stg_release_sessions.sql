-- The kept sessions of each release, with everything that the summaries add up.
{{ config(materialized='table') }}
select
    release_sessions.release,
    sessions.* exclude (metadata) replace (kept_s as duration_s),
    session_stats.* exclude (session_id, frames),
    session_stats.game_events > 0 as has_events,
    session_stats.state_fields > 0 as has_state
from {{ ref('release_sessions') }}
join {{ ref('sessions') }} using (session_id)
join {{ ref('session_stats') }} using (session_id)
