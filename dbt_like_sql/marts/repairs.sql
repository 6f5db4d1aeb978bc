-- One row per thing that a repair undid in the derived tables. The source files are unchanged.
{{ config(grain=['session_id', 'stream', 'cause', 'start_frame'], depends_on='title') }}
with changes as (
    {%- for stream in audited_streams %}
    select session_id, '{{ stream }}' as stream, 'lag' as cause, {{ stream }}_shift_frames as shift_frames
    from {{ ref('sessions') }}
    where {{ stream }}_shift_frames != 0
    union all by name
    {%- endfor %}
    from {{ source('corrections') }}
)

select
    session_id,
    title,
    stream, -- depth, pose or input.
    coalesce(shift_frames, 0) as shift_frames, -- The lag that was removed. Positive means that the stream was late.
    1000 * coalesce(shift_frames, 0) / fps as shift_ms, -- The same in milliseconds.
    cause, -- lag, lag_slip (the lag of one stretch), depth_scale, or a cause of `geometry`.
    start_frame, -- The first frame of the stretch; null for the whole session.
    end_frame,
    factor -- What the depth or the focal length was multiplied by.
from changes
join {{ ref('sessions') }} using (session_id)
where is_kept
