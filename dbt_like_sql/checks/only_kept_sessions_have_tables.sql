-- Frames, events, action spans and motion windows belong to kept sessions.
with present as (
    select session_id from {{ ref('stg_frame_states') }}
    union
    select session_id from {{ ref('session_events') }}
    union
    select session_id from {{ ref('action_spans') }}
    union
    select session_id from {{ ref('motion_windows') }}
)

select session_id
from present
except
select session_id from {{ ref('sessions') }} where is_kept
