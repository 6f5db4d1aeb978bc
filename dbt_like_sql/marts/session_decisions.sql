-- One row per kept session with an exclusion or an acceptance: how much of it people have decided on.
{{ config(grain=['session_id']) }}
with decisions as (
    from {{ ref('labels') }} where kind = 'exclude' or kind = 'accept' and not is_stale
),

decided as (
    select
        frames.session_id,
        frame,
        duration_s,
        is_proved,
        is_aligned,
        bool_or(kind = 'exclude') as is_excluded
    from {{ ref('frames') }} as frames
    join decisions on decisions.session_id = frames.session_id and frame >= start_frame and frame < end_frame
    group by all
)

select
    session_id,
    coalesce({{ stable_sum('if(is_excluded, duration_s, null)') }}, 0) as excluded_s, -- Seconds that are excluded.
    -- Seconds that are accepted, and neither proved, misaligned nor excluded. They are no part of `proved_s`.
    coalesce({{ stable_sum('if(is_excluded or is_proved or not is_aligned, null, duration_s)') }}, 0) as accepted_s
from decided
group by session_id
