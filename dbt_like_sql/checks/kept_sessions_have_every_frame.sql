-- A kept session has one row in frames for each frame decoded.
select session_id
from {{ ref('sessions') }}
join {{ ref('session_stats') }} using (session_id)
where sessions.frames is distinct from session_stats.frames
