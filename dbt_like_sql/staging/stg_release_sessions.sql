-- The kept sessions of each release, with everything that the summaries add up.
{{ config(materialized='table') }}
select
    release_sessions.release,
    sessions.* exclude (metadata) replace (kept_s as duration_s),
    session_stats.* exclude (session_id, frames),
    -- The two lengths are added up in different ways, so their last digits differ even where every frame is proved.
    abs(round(sessions.kept_s - sessions.proved_s, 3)) as unproved_s,
    session_stats.game_events > 0 as has_events,
    session_stats.state_fields > 0 as has_state
from {{ ref('release_sessions') }}
join {{ ref('sessions') }} using (session_id)
join {{ ref('session_stats') }} using (session_id)
