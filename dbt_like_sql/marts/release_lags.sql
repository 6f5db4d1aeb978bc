-- One row per release, stream and measured lag, for kept and for excluded sessions.
{{ config(grain=['release', 'stream', 'lag_frames', 'is_kept']) }}
with lags as (
    {%- for stream in audited_streams %}
    select session_id, is_kept, '{{ stream }}' as stream, {{ stream }}_lag_frames as lag_frames
    from {{ ref('sessions') }}
    where has_{{ stream }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
)

select
    release,
    stream, -- depth, pose or input.
    lag_frames, -- The lag left after any repair; null where the stream gave too little signal.
    is_kept, -- False for withheld sessions.
    count(*) as sessions -- Number of sessions.
from lags
join {{ ref('release_members') }} using (session_id)
group by all
