-- One row per run of frames with equal actions.
{{ config(grain=['session_id', 'start_frame'], depends_on='session') }}
select
    session_id,
    start_frame,
    end_frame,
    start_s, -- When the run begins, in seconds from frame 0.
    duration_s, -- Length of the run, in seconds.
    actions -- The actions held throughout the run, sorted.
from {{ source('action_spans') }}
