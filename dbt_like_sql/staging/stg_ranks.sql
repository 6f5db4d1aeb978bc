-- The sessions that have traces, with the best first. Of two that show the same footage, the better is the original.
select
    session_id,
    duration_s,
    row_number() over (order by sync_status != 'certified', width * height desc, fps desc, duration_s desc, session_id) as place
from {{ source('audits') }}
semi join {{ source('footage_traces') }} using (session_id)
