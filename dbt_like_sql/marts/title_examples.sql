-- One row per release and title, with the session that stands for it on the card: the longest of those with
-- the most to show, and a redistributable one if there is any.
{{ config(grain=['release', 'title']) }}
select
    release,
    title,
    session_id,
    duration_s, -- Length of the session, in seconds.
    has_pose, -- True if it has a route.
    pose_is_metric, -- True if the route is in metres.
    actions_known_s is not null as has_actions -- True if it has action spans.
from {{ ref('stg_release_sessions') }}
qualify row_number() over (
    partition by release, title order by redistributable desc, has_pose desc, has_actions desc, duration_s desc, session_id
) = 1
