-- One row per release and delivery batch, over its kept sessions. Each session is one of the supplier's runs.
{{ config(grain=['release', 'batch']) }}
select
    release,
    batch,
    list_sort(list_distinct(list(supplier))) as suppliers, -- Who delivered the batch.
    count(*) filter (supplier is null) as sessions_without_supplier, -- Number of sessions whose supplier is not stated.
    count(distinct supplier_session_id) as supplier_sessions, -- Number of sessions as the supplier counts them.
    sum(segments)::bigint as segments, -- Number of video segments.
    sum(duplicate_frames)::bigint as duplicate_frames, -- Frames that repeat the picture before them.
    sum(input_events)::bigint as input_events, -- Number of raw input events.
    {{ session_summary() }}
from {{ ref('stg_release_sessions') }}
group by release, batch
