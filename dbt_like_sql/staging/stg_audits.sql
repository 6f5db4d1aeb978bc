-- The audit of each session.
select
    * exclude (repaired),
    coalesce(repaired, false) as repaired,
    sync_status in ('certified', 'unverified') as is_kept
from {{ source('audits') }}
