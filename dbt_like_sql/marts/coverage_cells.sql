-- One row per pair of releases, grid size and cell of the scene map that either occupies.
{{ config(grain=['release', 'against', 'grid', 'cell_x', 'cell_y']) }}
with cells as (
    from {{ source('coverage_cells') }}
),

beside_occupied as (
    select distinct release, against, grid, cell_x + step_x as cell_x, cell_y + step_y as cell_y
    from cells, range(-1, 2) as across (step_x), range(-1, 2) as along (step_y)
    where share > 0
)

select
    cells.release,
    cells.against,
    cells.grid,
    is_main_grid,
    cells.cell_x, -- Column of the cell, from 0.
    cells.cell_y, -- Row of the cell, from 0.
    share, -- Share of the release's drawn samples in the cell.
    against_share, -- The same for the release compared with; null for a release on its own.
    share - against_share as share_change, -- The first share less the second.
    -- new, lost or shared; null for a release on its own.
    case when against_share = 0 then 'new' when share = 0 then 'lost' when against_share > 0 then 'shared' end
        as change,
    -- For a lost cell, whether the release occupies one of the eight cells around it.
    if(share = 0, beside.grid is not null, null) as borders_occupied
from cells
left join beside_occupied as beside
    on cells.release = beside.release and cells.against is not distinct from beside.against
    and cells.grid = beside.grid and cells.cell_x = beside.cell_x and cells.cell_y = beside.cell_y
