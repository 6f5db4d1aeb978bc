-- One row per prompt that terrain labels are chosen from.
{{ config(grain=['terrain']) }}
select
    terrain, -- The label.
    prompt, -- The text that was embedded.
    embedding -- The text's embedding, of unit length.
from {{ source('terrain_prompts') }}
