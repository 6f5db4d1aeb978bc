-- One row per finding of every revision of a session. `findings` has only those of the current one.
with every_finding as (
    from {{ source('earlier_findings') }}
    union all by name
    select findings.*, revision from {{ ref('findings') }} join {{ ref('sessions') }} using (session_id)
)

select
    session_id,
    revision, -- As in `revisions`.
    severity, -- error, warning or info.
    code, -- A stable name for the kind of finding.
    message, -- What was found, in a sentence.
    start_frame, -- The first frame concerned; null for the whole session.
    end_frame
from every_finding
order by all
