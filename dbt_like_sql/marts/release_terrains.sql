-- One row per embedded release and terrain label, those without any sample included. Thin ones are what to record next.
{{ config(grain=['release', 'terrain']) }}
with counted as (
    select
        release,
        terrain,
        sum(samples)::bigint as samples,
        {{ stable_sum('duration_s') }} as duration_s,
        count(*) as titles,
        first(title order by duration_s desc, title) as top_title
    from {{ ref('title_terrains') }}
    group by all
),

shares as (
    select
        release,
        terrain,
        coalesce(samples, 0) as samples,
        coalesce(duration_s, 0) / release_s as share,
        1 / count(*) over (partition by release) as even_share,
        coalesce(titles, 0) as titles,
        top_title
    from (select release, {{ stable_sum('duration_s') }} as release_s from counted group by release)
    cross join {{ ref('terrain_prompts') }}
    left join counted using (release, terrain)
)

select
    release,
    terrain,
    samples, -- Number of samples with the label.
    share, -- Share of the time that the release's labelled samples stand for.
    titles, -- Number of titles with such a sample.
    top_title, -- The title with the most such footage.
    share < even_share / 4 as is_thin -- True if the share is under a quarter of an even split between the labels.
from shares
