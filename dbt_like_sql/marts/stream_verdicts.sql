-- One row per session and stream that it has, after any repair. An audit before version 3 has none.
{{ config(grain=['session_id', 'stream'], depends_on='session') }}
select
    session_id,
    stream, -- video, depth, pose or input; or audio, normals, posthud or mosaic, which decide no verdict.
    status, -- aligned, misaligned or unmeasured.
    lag_frames, -- The lag that holds longest. The video is the reference, so its own is 0.
    measured_share -- Share of the session on which it could be measured.
from {{ source('stream_verdicts') }}
