-- One row per stream and window in which the audit looked for a lag.
{{ config(depends_on='session') }}
select
    session_id,
    stream, -- depth, pose or input.
    start_frame,
    end_frame,
    lag_frames, -- The stream's row k + lag describes video frame k. Null means too little signal.
    confidence -- How clearly the evidence favours this lag; higher is clearer.
from {{ source('sync_windows') }}
order by all
