-- One row per sampled frame of a kept, trainable session: `sampled_frames` with its `embeddings`.
{{ config(materialized='view', counted_in='sampled_frames') }}
select
    session_id,
    frame,
    t_s,
    is_blank,
    depth_median_m,
    terrain, -- Zero-shot label: the prompt nearest to the picture's embedding. Null for a blank or unembedded frame.
    rgb_embedding,
    depth_embedding,
    stands_for_s
from {{ ref('embeddings') }}
right join {{ ref('sampled_frames') }} using (session_id, frame)
