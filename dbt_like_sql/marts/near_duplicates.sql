-- One row per release and pair of its sessions of which one copies footage of the other. `shared_footage` has the stretches.
{{ config(grain=['release', 'session_id', 'other_session_id']) }}
with stretches as (
    select
        *,
        max(end_s) over (
            partition by session_id, original_session_id
            order by start_s, end_s
            rows between unbounded preceding and 1 preceding
        ) as covered_s
    from {{ ref('shared_footage') }}
)

select
    own.release,
    own.session_id, -- The copy, which is the one to drop.
    original_session_id as other_session_id, -- The original.
    least(sum(greatest(end_s - greatest(start_s, covered_s), 0)) / any_value(sessions.duration_s), 1) as matched_share -- Share of the copy that the original shows too.
from stretches
join {{ ref('sessions') }} as sessions using (session_id)
join {{ ref('release_sessions') }} as own using (session_id)
join {{ ref('release_sessions') }} as other on (other.release, other.session_id) = (own.release, original_session_id)
group by own.release, own.session_id, original_session_id
