-- One row per release and pair of sessions that show nearly the same footage. Each pair is listed once.
{{ config(grain=['release', 'session_id', 'other_session_id']) }}
select
    release,
    session_id,
    other_session_id, -- The session that it resembles.
    matched_share, -- Share of the samples that have a match in the other session.
    similarity -- Mean cosine between matching samples.
from {{ source('near_duplicates') }}
