-- One row per release and kind of finding among its kept sessions.
{{ config(grain=['release', 'severity', 'code']) }}
select
    release,
    severity, -- warning or info.
    code, -- The kind of finding.
    count(distinct session_id) as sessions, -- Number of sessions with the finding.
    count(*) as findings, -- Number of findings.
    first(message order by session_id, start_frame, message) as example -- The message of one of them.
from {{ ref('release_sessions') }}
join {{ ref('findings') }} using (session_id)
group by all
