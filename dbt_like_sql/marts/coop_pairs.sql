-- One row per pair of kept sessions that the settings declare to be two players of one game.
{{ config(grain=['session_id', 'partner_id']) }}
select distinct
    pairs.session_id, -- The first session, whose clock the pair shares.
    partner_id,
    offset_ms, -- How long after the first session's frame 0 the partner's frame 0 was taken.
    own.pose_is_metric and partner.pose_is_metric as is_metric, -- True if distances are in metres.
    declared_sees_share -- The supplier's own share of the frames in which one player sees the other.
from {{ source('coop_pairs') }} as pairs
join {{ ref('sessions') }} as own using (session_id)
join {{ ref('sessions') }} as partner on partner.session_id = partner_id
where own.is_kept and partner.is_kept
