-- One row per stream and stretch, after any repair. A stream's spans tile the session.
{{ config(grain=['session_id', 'stream', 'start_frame'], depends_on='session') }}
select
    session_id,
    stream, -- video, depth, pose or input.
    start_frame,
    end_frame,
    status, -- aligned where the stream is proved, misaligned wherever a fault may reach, and else unmeasured.
    lag_frames, -- The stream's row k + lag describes video frame k; null where no lag was found.
    cause -- The code of the finding behind it, or a cause of `geometry`, or `margin` beside a fault; null where nothing is known to be amiss.
from {{ source('sync_spans') }}
