-- One row per stream that a repair shifted in the derived tables. The source files are unchanged.
{{ config(grain=['session_id', 'stream']) }}
with shifts as (
    {%- for stream in audited_streams %}
    select session_id, title, fps, '{{ stream }}' as stream, {{ stream }}_shift_frames as shift_frames
    from {{ ref('sessions') }}
    where repaired and is_kept
    {{ 'union all' if not loop.last }}
    {%- endfor %}
)

select
    session_id,
    title,
    stream, -- depth, pose or input.
    shift_frames, -- The lag that was removed. Positive means that the stream was late.
    1000 * shift_frames / fps as shift_ms -- The same in milliseconds.
from shifts
where shift_frames != 0
