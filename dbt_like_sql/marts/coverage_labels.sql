-- One row per pair of releases and zero-shot terrain label, with its place on the scene map.
{{ config(grain=['release', 'against', 'terrain']) }}
with centres as (
    select
        *,
        count(*) over label as points,
        pow(scene_x - median(scene_x) over label, 2) + pow(scene_y - median(scene_y) over label, 2) as off_centre
    from {{ ref('coverage_points') }}
    where terrain is not null and scene_x is not null
    window label as (partition by release, against, terrain)
)

select
    release,
    against,
    terrain,
    points, -- Number of samples with the label, in either release.
    scene_x, -- Position of the sample nearest to the median of those samples.
    scene_y -- Position of the same sample.
from centres
qualify row_number() over (partition by release, against, terrain order by off_centre, session_id, frame) = 1
