-- The commonest terrain label among each clip's samples.
{{ config(materialized='table') }}
{{ commonest_in_clips('terrain', ref('clip_samples') ~ ' join ' ~ ref('sampled_frames') ~ ' using (session_id, frame)') }}
