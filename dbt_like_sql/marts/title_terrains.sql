-- One row per release, title and zero-shot terrain label that it has samples of.
{{ config(grain=['release', 'title', 'terrain']) }}
with counted as (
    select release, title, terrain, count(*) as samples, {{ stable_sum('stands_for_s') }} as duration_s
    from {{ ref('release_sessions') }}
    join {{ ref('sessions') }} using (session_id)
    join {{ ref('sampled_frames') }} using (session_id)
    where terrain is not null
    group by all
)

select
    release,
    title,
    terrain,
    samples, -- Number of samples with the label.
    duration_s / title_s as share, -- Share of the time that the title's labelled samples stand for.
    duration_s -- Seconds of footage that the samples with the label stand for.
from counted
join (select release, title, {{ stable_sum('duration_s') }} as title_s from counted group by all) using (release, title)
