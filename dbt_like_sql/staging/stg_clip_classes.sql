-- The commonest class of motion in each clip.
{{ config(materialized='table') }}
{{ commonest_in_clips('motion_class', ref('stg_clip_windows')) }}
