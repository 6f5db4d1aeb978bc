-- A session has an error finding exactly when it is not kept. A partial one may have errors in its lost spans.
select session_id
from {{ ref('sessions') }}
where sync_status != 'partial' and is_kept = (session_id in (select session_id from {{ ref('findings') }} where severity = 'error'))
