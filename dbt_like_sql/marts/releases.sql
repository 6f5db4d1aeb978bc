-- One row per release: a named set of kept sessions.
{{ config(grain=['release']) }}
select
    release,
    is_frozen, -- True if its members and settings are pinned.
    cut_from, -- The release that it was cut from, if any.
    "filter" as sql_filter, -- The SQL condition that it was cut by, if any.
    max_hours_a_title -- The hours that each title was limited to, if it was balanced.
from {{ source('releases') }}
