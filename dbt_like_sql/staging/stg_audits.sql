-- The audit of each session.
{{ config(depends_on='title') }}
select
    * exclude (repaired, audit_version),
    coalesce(repaired, false) as repaired,
    coalesce(audit_version, 2) as audit_version,
    sync_status in ('certified', 'unverified', 'partial') as is_kept
from {{ source('audits') }}
