-- One row per session found, whatever its verdict.
{{ config(grain=['session_id'], depends_on='title') }}
with near_plane_votes as (
    select title, near_plane_cm, count(*) as votes
    from {{ ref('stg_recordings') }}
    where near_plane_cm is not null
    group by all
),

leading_near_planes as (
    select title, near_plane_cm
    from near_plane_votes
    qualify votes = max(votes) over (partition by title)
),

usual_near_planes as (
    select title, min(near_plane_cm) as usual_near_plane_cm
    from leading_near_planes
    group by title
    having count(*) = 1  -- after a tie no session of the title is trusted
)

select
    session_id,
    title,
    declared_title, -- The title as the recording spells it.
    layout, -- The recording layout: engine, segments, csv, clip, obs, vpt, owa, owl, video, or the name of a mapping.
    source, -- Where the recording was read from.
    fps, -- Frames a second.
    frames, -- Number of frames decoded.
    duration_s, -- Length of the video, in seconds.
    width, -- Width of the picture, in pixels.
    height, -- Height of the picture, in pixels.
    size_bytes,
    segments, -- Number of video segments; 1 for numbered images.
    supplier_session_id, -- The supplier's session, which holds several runs of `segments` or files of `vpt`.
    sync_status,
    is_kept, -- True for a certified, unverified or partial session.
    -- The sync_status, but `repaired` for a session that is certified only after a repair.
    if(repaired and sync_status = 'certified', 'repaired', sync_status) as verdict,
    claimed_sync_status, -- The supplier's own claim. It has no part in the verdict.
    audit_mode, -- full or quick.
    {%- for stream in audited_streams %}
    -- Measured lag of {{ stream }}, after any repair. Positive is late; null means too little signal.
    {{ stream }}_lag_frames,
    {{ stream }}_measured_share, -- Share of the session on which the lag of {{ stream }} could be measured.
    {{ stream }}_shift_frames, -- The lag of {{ stream }} that a repair removed; 0 without a repair.
    {%- endfor %}
    repaired, -- True if a lag or a convention was undone in the derived tables. The source files are unchanged.
    has_depth, -- True if there is a depth stream.
    has_pose, -- True if there is a camera pose.
    has_input, -- True if there is an input log.
    has_audio, -- True if there is audio.
    has_normals, -- True if there is a video of surface normals.
    -- True if depth is in metres: a repair scaled it by the pose; or its own constants give a scale that the pose does
    -- not contradict, the settings do not call it relative, and its near plane is the most common one of its title.
    -- Null without depth.
    case when has_depth then coalesce(
        frozen_depth_is_metric,
        nullif(depth_was_scaled, false),
        depth_has_scale and depth_declared_relative is not true
        and (depth_transform = 0 or near_plane_cm = usual_near_plane_cm),
        false
    ) end as depth_is_metric,
    pose_is_metric, -- True if positions are in metres, false if in the game's own units. Null without pose.
    depth_transform, -- The number of the curve that depth is coded with; 0 where a mapping describes it.
    near_plane_cm, -- The near plane that the depth contract declares, in centimetres.
    source_axes, -- The axes of the source's world. Poses in the catalog are right-handed with z up.
    fx, -- Horizontal focal length, in pixels, after any repair.
    fy, -- Vertical focal length, in pixels.
    cx, -- Principal point, in pixels from the left.
    cy, -- Principal point, in pixels from the top.
    trainable, -- False if the session may not be trained on. No model runs on it and no export holds it.
    licence, -- The licence of the delivery.
    supplier, -- Who delivered the session.
    batch,
    delete_by, -- The date by which the delivery must be deleted.
    recorded_at, -- When the recording began (UTC), where it is declared.
    engine, -- The game engine, where it is declared.
    production_certified, -- The source's own production flag.
    run_stop_reason, -- Why the source's recorder stopped.
    metadata, -- The source's own metadata.
    audit_version, -- 5 checks the sound and the other pictures too. 4 proves each frame. 3 looked for faults of timing and geometry, and 2 for those of timing alone.
    -- Seconds that count in a release: the aligned spans of a partial session, and all of any other kept one.
    case when sync_status = 'partial' then aligned_s when is_kept then duration_s end as kept_s,
    coalesce(revision, 1) as revision, -- From 1. `revisions` has the earlier ones.
    declared_duplicate_frames, -- Frames that the recorder marks as repeats; null where it marks none.
    measured_duplicate_frames, -- Frames that the audit found to be repeats; null after a quick audit.
    redistributable, -- False if no card or publication may show the session.
    proved_s, -- Seconds of proved frames; null after a quick audit, or one before version 4.
    deg_per_count_x, -- Degrees that the camera turns right for one count of mouse_dx; null where that is not steady.
    deg_per_count_x_error, -- Its standard error. Without a pose the lens is estimated too, which adds more.
    deg_per_count_y, -- Degrees that it turns down for one count of mouse_dy; negative for an inverted mouse.
    deg_per_count_y_error -- Its standard error.
from {{ ref('stg_recordings') }}
left join {{ ref('stg_audits') }} using (session_id)
left join {{ source('look_gains') }} using (session_id)
left join usual_near_planes using (title)
