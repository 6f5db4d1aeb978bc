-- One row per session and revision. A session gains one when it is run with other bytes in its files.
{{ config(grain=['session_id', 'revision']) }}
with every_revision as (
    select *, false as is_current from {{ source('earlier_revisions') }}
    union all by name
    select session_id, revision, source, verdict, duration_s, coalesce(kept_s, 0) as kept_s, true as is_current
    from {{ ref('sessions') }}
)

select
    session_id,
    revision, -- From 1.
    is_current, -- True for the one that `sessions` describes.
    source, -- Where it was read from.
    verdict, -- As in `sessions`, when it was last audited.
    duration_s, -- Length of the video, in seconds.
    kept_s -- Seconds that counted in a release.
from every_revision
