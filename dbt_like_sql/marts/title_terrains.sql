-- One row per release, title and zero-shot terrain label that it has samples of.
{{ config(grain=['release', 'title', 'terrain']) }}
with counted as (
    select release, title, terrain, count(*) as samples
    from {{ ref('release_sessions') }}
    join {{ ref('sessions') }} using (session_id)
    join {{ ref('samples') }} using (session_id)
    where terrain is not null
    group by all
)

select
    release,
    title,
    terrain,
    samples, -- Number of samples with the label.
    samples / sum(samples) over (partition by release, title) as share -- Share of the title's labelled samples.
from counted
