-- One row per selection of clips.
{{ config(grain=['selection']) }}
select
    selection,
    release,
    rule, -- The flags of `gamerec select` that made it, as JSON.
    is_frozen, -- True if it can no longer be picked again.
    count(clip_id) as clips, -- Number of clips.
    coalesce({{ stable_sum('duration_s') }}, 0) / 3600 as hours, -- Their length.
    vendi, -- Vendi score of its clips, or of a draw of `contribution.draw_size`; null without embeddings, or after a removal.
    random_vendi -- The same for as many clips picked at random from those that it could have taken.
from {{ source('selections') }}
left join {{ source('selection_clips') }} using (selection)
group by all
