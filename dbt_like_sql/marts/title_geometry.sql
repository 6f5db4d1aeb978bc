-- One row per release and title whose kept sessions have depth, pose or intrinsics, after any repair.
{{ config(grain=['release', 'title']) }}
select
    release,
    title,
    count(*) filter (status = 'consistent') as consistent_sessions, -- Sessions whose files explain the picture.
    count(*) filter (status != 'consistent') as other_sessions, -- Unmeasured ones, and salvaged ones that are wrong in part.
    median(reprojection_px) as reprojection_px, -- The median of the sessions' typical misses, in pixels.
    median(focal_ratio) as focal_ratio, -- The median of the measured focal length over the declared one.
    median(depth_scale) as depth_scale, -- The median of what the declared depth must be multiplied by to agree with the pose.
    min(depth_scale) as least_depth_scale, -- The least of those.
    max(depth_scale) as most_depth_scale -- The greatest.
from {{ ref('stg_release_sessions') }}
join {{ ref('geometry') }} using (session_id)
group by release, title
