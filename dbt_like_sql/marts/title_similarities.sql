-- One row per release and ordered pair of titles.
{{ config(grain=['release', 'title', 'other_title']) }}
select
    release,
    title,
    other_title, -- The title that is searched for similar frames.
    similarity -- Mean cosine from a frame of the title to the nearest frame of the other.
from {{ source('title_similarities') }}
