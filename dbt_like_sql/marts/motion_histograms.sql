-- One row per release or reference, measure and bin. Bins are logarithmic, six to a factor of ten.
{{ config(grain=['kind', 'name', 'measure', 'bin_low']) }}
with windows as (
    select 'release' as kind, release as name, speed_mps, angular_rate_dps from {{ ref('stg_release_motion') }}
    union all
    select 'reference', reference, speed_mps, angular_rate_dps from {{ ref('reference_windows') }}
),

binned as (
    select
        kind,
        name,
        measure,
        floor(6 * log10(greatest(value, if(measure = 'speed_mps', 0.01, 0.1))) + 1e-9) as bin,
        count(*) as windows
    from windows
    unpivot (value for measure in (speed_mps, angular_rate_dps))
    group by all
)

select
    kind, -- release or reference.
    name, -- The name of the release or reference.
    measure, -- speed_mps or angular_rate_dps.
    pow(10, bin / 6) as bin_low, -- Lower edge. The bin at 0.01 m/s or 0.1 degrees a second also holds all below it.
    pow(10, (bin + 1) / 6) as bin_high, -- Upper edge.
    windows, -- Number of windows in the bin.
    windows / sum(windows) over (partition by kind, name, measure) as share -- Share of the windows in the bin.
from binned
