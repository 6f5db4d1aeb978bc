-- One row per session with depth, pose or intrinsics: whether they describe the picture, after any repair.
{{ config(grain=['session_id'], depends_on='session') }}
select
    session_id,
    status, -- consistent, wrong or unmeasured.
    cause, -- What is wrong, such as depth_mirrored or radians; `unnamed` for a fault with no name.
    reprojection_px, -- How far tracked points typically lie from where the files put them, in pixels of the picture.
    focal_ratio, -- The measured focal length over the declared one; null where either is unknown.
    focal_ratio_error, -- Its standard error.
    focal_px, -- The measured horizontal focal length in pixels, also where none is declared.
    depth_scale, -- What to multiply the declared depth by to agree with the pose; null where it was not measured.
    depth_scale_error -- Its standard error.
from {{ source('geometry') }}
