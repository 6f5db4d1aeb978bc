-- One row per statement of a person or a model about a span of a session. None changes `sync_status` or `is_proved`.
{{ config(grain=['session_id', 'start_frame', 'label_id']) }}
select
    label_id, -- What `gamerec label --delete` takes.
    session_id,
    start_frame,
    end_frame,
    kind, -- exclude, accept, tag or caption.
    value, -- The text of a tag or a caption; else null.
    note, -- Why it was made; null if nothing was said.
    author, -- Who stored it.
    source, -- person, or the name of the model that made it.
    created_at, -- When it was stored, in UTC.
    is_stale -- True if the session's files have changed since. Of such labels, only an exclusion still counts.
from {{ source('labels') }}
