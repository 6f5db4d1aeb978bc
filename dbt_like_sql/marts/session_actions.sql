-- One row per session and action. Actions overlap, so their seconds may add up to more than the session.
{{ config(grain=['session_id', 'action'], depends_on='session') }}
with uses as (
    select session_id, unnest(actions) as action, duration_ns from {{ ref('stg_frame_states') }}
)

select
    session_id,
    action,
    sum(duration_ns) / 1e9 as held_s
from uses
group by session_id, action
