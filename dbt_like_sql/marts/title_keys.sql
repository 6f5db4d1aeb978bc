-- One row per release, title and key or button.
{{ config(grain=['release', 'title', 'device', 'key']) }}
select
    release,
    title,
    device,
    key,
    count(*) as sessions,
    {{ stable_sum('held_s') }} as held_s,
    sum(presses)::bigint as presses
from {{ ref('stg_release_sessions') }}
join {{ ref('session_keys') }} using (session_id)
group by all
