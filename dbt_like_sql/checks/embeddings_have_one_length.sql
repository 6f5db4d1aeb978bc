-- Every embedding has the length of the terrain prompts' embeddings, as it does when one model made them all.
select distinct session_id
from {{ ref('samples') }}
where len(rgb_embedding) != (select min(len(embedding)) from {{ ref('terrain_prompts') }})
