-- One row per release and pair of sessions that show nearly the same footage. Each pair is listed once.
{{ config(grain=['release', 'session_id', 'other_session_id']) }}
select
    release,
    session_id,
    other_session_id, -- The session that it resembles.
    matched_share, -- Share of the shorter session's samples that the other shows at the same times.
    similarity -- Mean cosine between matching samples.
from {{ source('near_duplicates') }}
