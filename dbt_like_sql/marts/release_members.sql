-- One row per release and session that was put in it, kept or not.
{{ config(grain=['release', 'session_id']) }}
select
    release,
    session_id,
    -- kept; excluded, for a withheld or unreadable session; or waiting, while a step has yet to finish.
    case is_kept when true then 'kept' when false then 'excluded' else 'waiting' end as membership
from {{ source('release_members') }}
left join {{ ref('sessions') }} using (session_id)
