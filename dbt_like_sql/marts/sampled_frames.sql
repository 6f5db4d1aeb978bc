-- One row per sampled frame of a kept, trainable session, without its embeddings.
{{ config(grain=['session_id', 'frame'], depends_on='title') }}
with prompts as (
    select list(terrain order by terrain) as terrains, list(embedding order by terrain) as vectors
    from {{ ref('terrain_prompts') }}
),

-- No vector gets past this, so no join or sort has to hold one.
embedded as materialized (
    select
        session_id,
        frame,
        len(rgb_embedding)::int as embedding_length,
        if(
            len(rgb_embedding) = (select len(vectors[1]) from prompts),
            list_transform((select vectors from prompts), lambda prompt: list_dot_product(rgb_embedding, prompt)),
            null
        ) as nearness
    from {{ source('embeddings') }}
)

select
    session_id,
    frame,
    t_s,
    is_blank,
    if(depth_is_metric, depth_median, null) as depth_median_m,
    -- Zero-shot label: the prompt nearest to the picture's embedding. Null for a blank or unembedded frame.
    if(is_blank, null, (select terrains from prompts)[list_position(nearness, list_max(nearness))]) as terrain,
    kept_s / count(*) over (partition by session_id) as stands_for_s,
    embedding_length -- How many numbers its picture's embedding has; null if the session was not embedded.
from {{ source('samples') }}
left join embedded using (session_id, frame)
left join {{ ref('sessions') }} using (session_id)
