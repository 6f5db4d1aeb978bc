-- One row per release and verdict, excluded sessions included.
{{ config(grain=['release', 'verdict']) }}
select
    release,
    verdict, -- certified, repaired (certified only after a repair), unverified, partial, withheld or unreadable.
    count(*) as sessions, -- Number of sessions.
    -- Hours of video; for `partial`, of the aligned spans.
    coalesce({{ stable_sum('coalesce(kept_s, duration_s)') }}, 0) / 3600 as hours
from {{ ref('release_members') }}
join {{ ref('sessions') }} using (session_id)
group by release, verdict
