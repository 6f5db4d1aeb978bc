-- One row per release and embedded session: how much variety it adds within its title. Low ones are what to drop.
{{ config(grain=['release', 'session_id']) }}
select
    release,
    title,
    session_id,
    samples, -- Number of the session's samples that are not blank.
    ratio, -- As in title_contributions, against the other sessions of the title.
    ratio_low,
    ratio_high,
    reason -- Why the ratio is null.
from {{ source('session_contributions') }}
