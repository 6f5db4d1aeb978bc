-- One row per kept session and kind of telemetry that it has, besides game events and game state.
{{ config(grain=['session_id', 'kind'], depends_on='session') }}
with counted as (
    {%- for kind in ['inventory', 'quest', 'ability', 'gameclock', 'annotation'] %}
    select session_id, '{{ kind }}' as kind, count(*) as records from {{ ref('telemetry_' ~ kind) }} group by all
    {{ 'union all' if not loop.last }}
    {%- endfor %}
)

select
    session_id,
    kind, -- inventory, quest, ability, gameclock or annotation. The view `telemetry_<kind>` has the records.
    records -- Number of records.
from counted
