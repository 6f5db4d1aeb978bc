-- One row per embedded sample. The vectors take a gigabyte for every 500 hours, so they stay in their files.
{{ config(materialized='view') }}
select session_id, frame, rgb_embedding, depth_embedding
from {{ source('embeddings') }}
