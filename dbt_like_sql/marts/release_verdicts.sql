-- One row per release and verdict, excluded sessions included.
{{ config(grain=['release', 'verdict']) }}
select
    release,
    verdict, -- certified, repaired (certified only after a repair), unverified, withheld or unreadable.
    count(*) as sessions, -- Number of sessions.
    {{ hours() }} as hours
from {{ ref('release_members') }}
join {{ ref('sessions') }} using (session_id)
group by release, verdict
