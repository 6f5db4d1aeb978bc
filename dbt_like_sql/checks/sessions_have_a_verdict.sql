-- Every session has one of the five verdicts.
select session_id
from {{ ref('sessions') }}
where (sync_status in ('certified', 'unverified', 'partial', 'withheld', 'unreadable')) is not true
