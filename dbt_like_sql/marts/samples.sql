-- One row per sampled frame of a kept, trainable session.
{{ config(grain=['session_id', 'frame'], depends_on='title') }}
with nearest_prompts as (
    select
        session_id,
        frame,
        -- A struct compares field by field, so a tie goes to the first label in the alphabet.
        min({'distance': -list_dot_product(rgb_embedding, embedding), 'terrain': terrain}).terrain as terrain
    from {{ source('embeddings') }}
    join {{ ref('terrain_prompts') }} on len(rgb_embedding) = len(embedding)
    group by session_id, frame
)

select
    session_id,
    frame,
    t_s,
    is_blank, -- True for a nearly uniform picture. It is left out of maps and scores.
    -- Median depth of the valid pixels, in metres; null where depth is relative or absent.
    if(depth_is_metric, depth_median, null) as depth_median_m,
    -- Zero-shot label: the prompt nearest to the picture's embedding. Null for a blank or unembedded frame.
    if(is_blank, null, terrain) as terrain,
    rgb_embedding, -- Embedding of the picture, of unit length; null if the session was not embedded.
    depth_embedding, -- Embedding of the depth map drawn in grey; null without depth.
    -- The kept seconds of its session, over the number of its samples. Weigh by this, since short sessions are sampled densely.
    kept_s / count(*) over (partition by session_id) as stands_for_s
from {{ source('embeddings') }}
right join {{ source('samples') }} using (session_id, frame)
left join {{ ref('sessions') }} using (session_id)
left join nearest_prompts using (session_id, frame)
