-- One row per release and title, with the other title that covers it best.
{{ config(grain=['release', 'title']) }}
select
    release,
    title,
    other_title as covered_by, -- The title whose frames come nearest to this one's.
    similarity -- Mean cosine from a frame of the title to the nearest frame of that one.
from {{ ref('title_similarities') }}
where other_title != title
qualify row_number() over (partition by release, title order by similarity desc, other_title) = 1
