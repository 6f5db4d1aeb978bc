-- One row per release, title and modality: how much variety the title adds, by leave-one-out Vendi score.
{{ config(grain=['release', 'title', 'modality']) }}
select
    release,
    title,
    modality, -- rgb (appearance) or depth (geometry).
    samples, -- Number of the title's samples that are embedded in this modality and not blank.
    vendi_score, -- Vendi score of the whole release: the effective number of distinct frames in a draw.
    -- The drop in the score without the title, over the drop without as many random frames of other titles.
    -- 1 equals random footage; idle footage can go below 0.
    ratio,
    ratio_low,
    ratio_high,
    reason, -- Why the ratio is null.
    spacing_s -- Seconds of footage for each drawn frame; null where an earlier gamerec drew by samples.
from {{ source('title_contributions') }}
