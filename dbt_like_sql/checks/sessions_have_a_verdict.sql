-- Every session has one of the four verdicts.
select session_id
from {{ ref('sessions') }}
where (sync_status in ('certified', 'unverified', 'withheld', 'unreadable')) is not true
