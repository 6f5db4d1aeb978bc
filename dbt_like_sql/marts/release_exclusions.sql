-- One row per release and session that the audit kept out of it.
{{ config(grain=['release', 'session_id']) }}
with errors as (
    select
        session_id,
        list_sort(list_distinct(list(code))) as codes,
        first(message order by start_frame nulls first, code, message) as reason,
        count(*) as errors
    from {{ ref('findings') }}
    where severity = 'error'
    group by session_id
)

select
    release,
    session_id,
    title,
    sync_status,
    duration_s / 3600 as hours, -- Hours of video; null where it could not be decoded.
    errors, -- Number of error findings.
    codes, -- The codes of the error findings.
    reason -- The message of the first error finding.
from {{ ref('release_members') }}
join {{ ref('sessions') }} using (session_id)
left join errors using (session_id)
where membership = 'excluded'
