-- One row per release and stream beside the picture that its kept sessions have: the audit's verdicts on it.
{{ config(grain=['release', 'stream']) }}
with delivered as (
    {%- for stream in audited_streams + ('audio', 'normals') %}
    select session_id, '{{ stream }}' as stream from {{ ref('sessions') }} where has_{{ stream }}
    union
    {%- endfor %}
    select session_id, name from {{ ref('files') }}, (values ('posthud'), ('mosaic')) as renditions (name)
    where stream = 'rendition' and contains(lower(parse_filename(path)), name)
),

judged as (
    from delivered
    full join {{ ref('stream_verdicts') }} using (session_id, stream)
    where stream != 'video'
)

select
    release,
    stream, -- depth, pose, input, audio, normals, mosaic, or posthud for the picture with a HUD.
    {%- for status in ['aligned', 'misaligned', 'unmeasured'] %}
    count(*) filter (status = '{{ status }}') as {{ status }}_sessions, -- Number of sessions in which it is {{ status }}.
    {%- endfor %}
    count(*) filter (status is null) as unchecked_sessions, -- Number of sessions whose audit gave no verdict on it.
    min(lag_frames) as least_lag_frames, -- The earliest lag that was measured, after any repair.
    max(lag_frames) as most_lag_frames, -- The latest.
    -- Share of the time on which it could be measured, over the sessions with a verdict.
    {{ share(stable_sum('measured_share * duration_s'), stable_sum('if(measured_share is null, null, duration_s)')) }}
        as measured_share
from {{ ref('stg_release_sessions') }}
join judged using (session_id)
group by release, stream
