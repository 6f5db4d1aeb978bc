-- One row per pair of releases and sample on their maps. Positions compare only within one pair.
{{ config(grain=['release', 'against', 'session_id', 'frame']) }}
select
    release,
    against,
    session_id,
    frame,
    title,
    terrain,
    in_release, -- True if the sample's session is in the release.
    in_against, -- True if it is in the release compared with.
    map_x, -- Position on the frame map, a UMAP of the picture embeddings.
    map_y, -- Position on the frame map.
    scene_x, -- Position on the scene map, a UMAP of the similarities to the terrain prompts.
    scene_y -- Position on the scene map.
from {{ source('coverage_points') }}
left join {{ ref('sessions') }} using (session_id)
left join {{ ref('sampled_frames') }} using (session_id, frame)
