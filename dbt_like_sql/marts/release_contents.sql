-- One row per release and title, stream, kind of game event or state field that it holds.
{{ config(grain=['release', 'kind', 'name']) }}
with contents as (
    select release, session_id, 'title' as kind, title as name from {{ ref('stg_release_sessions') }}
    {%- for stream in streams %}
    union all
    select release, session_id, 'stream', '{{ stream }}' from {{ ref('stg_release_sessions') }} where has_{{ stream }}
    {%- endfor %}
    union all
    select release, session_id, if(stream = 'events', 'event_kind', 'state_field'), kind
    from {{ ref('release_sessions') }}
    join {{ ref('session_events') }} using (session_id)
    where stream != 'input' and kind is not null
)

select
    release,
    kind, -- title, stream, event_kind or state_field.
    name, -- Its name.
    count(*) as sessions -- Number of sessions that hold it.
from contents
group by all
