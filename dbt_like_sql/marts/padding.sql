-- One row per stretch of a kept, trainable session that adds length and no play. A loop can overlap other rows.
{{ config(grain=['session_id', 'start_s', 'kind', 'end_s']) }}
select
    session_id,
    kind, -- idle, stuck (a held key moves nothing), pan (an endless one), macro (the input repeats) or loop (the footage does).
    start_s, -- Seconds from the session's start.
    end_s -- Where it ends.
from (
    select session_id, kind, start_s, end_s from {{ source('padding_spans') }}
    union
    select session_id, 'loop', start_s, end_s from {{ ref('stg_repeats') }} where session_id = original_session_id
)
