-- One row per co-op pair and second of its shared clock.
{{ config(grain=['session_id', 'partner_id', 't_s']) }}
select
    session_id, -- The first session.
    partner_id,
    floor(t_s)::integer as t_s, -- The start of the second.
    count(*) as frames, -- Number of the first session's frames in it.
    {{ stable_mean('distance') }} as distance, -- Mean distance, in metres where coop_pairs.is_metric.
    avg(sees_partner::integer) as sees_partner_share, -- Share of the frames with the partner in view.
    avg(seen_by_partner::integer) as seen_by_partner_share -- Share of the frames in the partner's view.
from {{ ref('coop_frames') }}
group by all
