-- One row per co-op pair whose sessions overlap in time.
{{ config(grain=['session_id', 'partner_id']) }}
{% macro over_frames(value) -%}
    {{ share(stable_sum(value ~ ' * frames'), 'sum(frames) filter (' ~ value ~ ' is not null)') }}
{%- endmacro %}
select
    session_id, -- The first session.
    partner_id,
    sum(frames)::bigint as frames, -- Number of the first session's frames while both record.
    {{ over_frames('distance') }} as mean_distance, -- Mean distance, in metres where coop_pairs.is_metric.
    {{ over_frames('sees_partner_share') }} as sees_partner_share, -- Share of the frames with the partner in view.
    {{ over_frames('seen_by_partner_share') }} as seen_by_partner_share -- Share of the frames in the partner's view.
from {{ ref('coop_seconds') }}
group by all
