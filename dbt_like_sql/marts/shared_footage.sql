-- One row per stretch of a session that another session shows too, even if trimmed, shrunk, cropped or mirrored. The other is the one to keep.
{{ config(grain=['session_id', 'original_session_id', 'start_s', 'offset_s']) }}
select
    session_id,
    original_session_id, -- The certified one, else the larger, the faster, the longer, or the first by id.
    start_s, -- Where the stretch begins in `session_id`, or up to 2 s before that.
    end_s, -- Where it ends, or up to 2 s after that.
    offset_s -- What to add to a time to get the original's.
from {{ ref('stg_repeats') }}
where session_id != original_session_id
