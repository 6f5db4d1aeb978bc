-- Every embedding has the length of the terrain prompts' embeddings, as it does when one model made them all.
select distinct session_id
from {{ ref('sampled_frames') }}
where embedding_length != (select min(len(embedding)) from {{ ref('terrain_prompts') }})
