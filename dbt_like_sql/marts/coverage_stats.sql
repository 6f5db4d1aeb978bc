-- One row per pair of releases and grid size. The columns that compare are null for a release on its own.
{{ config(grain=['release', 'against', 'grid']) }}
{% macro compared(condition) %}if(against is null, null, count(*) filter ({{ condition }})){% endmacro %}
select
    release,
    against,
    grid,
    is_main_grid,
    count(*) filter (share > 0) as occupied_cells, -- Cells that the release occupies.
    {{ compared('against_share > 0') }} as against_occupied_cells, -- Cells that the other release occupies.
    {{ compared("change = 'new'") }} as new_cells, -- Cells that only the release occupies.
    {{ compared("change = 'lost'") }} as lost_cells, -- Cells that only the other release occupies.
    {{ compared('borders_occupied') }} as lost_bordering_cells, -- Lost cells next to an occupied one.
    -- Sum over the cells of the smaller share: 0 for disjoint releases, 1 for equal ones.
    if(against is null, null, {{ stable_sum('least(share, against_share)') }}) as overlap,
    -- True with under five samples of a draw for each occupied cell. The counts then follow the number of samples.
    any_value(draw_size) < 5 * count(*) as has_too_few_samples
from {{ ref('coverage_cells') }} as cells
left join (select release as mapped, against as other, draw_size from {{ ref('coverage_maps') }})
    on release = mapped and against is not distinct from other
group by release, against, grid, is_main_grid
