-- Each clip's span, with its id.
{{ config(materialized='table') }}
select session_id || '@' || start_frame as clip_id, * from {{ source('clip_spans') }}
