-- One row per finding of the audit, for every session.
{{ config(depends_on='session') }}
select
    session_id,
    severity, -- error, warning or info. An error keeps the session out of every release.
    code, -- A stable name for the kind of finding.
    message, -- What was found, in a sentence.
    start_frame, -- The first frame concerned; null for the whole session.
    end_frame
from {{ source('findings') }}
order by all
