-- One row per selection and clip. The span is as it was when it was picked, even if the session has been cut otherwise since.
{{ config(grain=['selection', 'rank']) }}
select
    selection,
    clip_id,
    rank, -- 1 for the clip that was picked first. The first clips of a selection are a smaller one.
    session_id,
    start_frame,
    end_frame
from {{ source('selection_clips') }}
