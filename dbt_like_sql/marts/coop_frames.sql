-- One row per co-op pair and frame of its first session while both record, with the partner's nearest frame.
-- In view means within the camera's frustum: walls are not considered.
{{ config(materialized='view') }}
with cameras as (
    select
        session_id, frame, t_s, frames.duration_s, pos_x, pos_y, pos_z, yaw_deg, pitch_deg, roll_deg,
        fx, fy, cx, cy, width, height, pose_is_metric, frame = sessions.frames - 1 as is_last
    from {{ ref('frames') }}
    join {{ ref('sessions') }} using (session_id)
    where session_id in (
        select session_id from {{ ref('coop_pairs') }} union all select partner_id from {{ ref('coop_pairs') }}
    )
),

own as (
    select cameras.*, partner_id, t_s - offset_ms / 1000 as partner_t_s
    from cameras
    join {{ ref('coop_pairs') }} using (session_id)
),

partner as (
    select *, t_s - duration_s / 2 as nearest_from_s from cameras
)

select
    own.session_id, -- The first session.
    own.partner_id,
    own.frame, -- The first session's frame.
    partner.frame as partner_frame, -- The partner's frame that is nearest in time.
    own.t_s, -- Seconds on the shared clock, which is the first session's.
    -- Distance between the cameras, in metres where coop_pairs.is_metric. Null if only one of them has a scale.
    case when own.pose_is_metric = partner.pose_is_metric then sqrt(
        pow(own.pos_x - partner.pos_x, 2) + pow(own.pos_y - partner.pos_y, 2) + pow(own.pos_z - partner.pos_z, 2)
    ) end as distance,
    -- True if the partner is in the first player's view; null without a distance or intrinsics.
    case when distance is not null then {{ in_view('own', 'partner') }} end as sees_partner,
    -- True if the first player is in the partner's view.
    case when distance is not null then {{ in_view('partner', 'own') }} end as seen_by_partner
from own
asof join partner on own.partner_id = partner.session_id and own.partner_t_s >= partner.nearest_from_s
where not partner.is_last or own.partner_t_s < partner.t_s + partner.duration_s / 2
