-- One row per release, or pair of releases, for which maps were asked.
{{ config(grain=['release', 'against']) }}
select
    release,
    against,
    points, -- Number of samples on the maps.
    draws, -- Number of draws from each release that the cell shares average over.
    draw_size, -- Number of samples in each draw.
    scene_x_min, -- Left edge of the grids on the scene map.
    scene_x_max, -- Right edge.
    scene_y_min, -- Lower edge.
    scene_y_max, -- Upper edge.
    reason, -- Why there is no map; null when there is one.
    -- How many of the samples came after the fit, and were placed among its points. A card asks for a new fit.
    coalesce(placed_points, 0) as placed_points,
    spacing_s -- Seconds of footage for each sample that can be drawn; null where an earlier gamerec drew from all.
from {{ source('coverage_maps') }}
