-- A session has an error finding exactly when it is not kept.
select session_id
from {{ ref('sessions') }}
where is_kept = (session_id in (select session_id from {{ ref('findings') }} where severity = 'error'))
