-- One row per release, title and key that is used although the session's bindings do not name it.
-- Sessions without any bindings are not counted.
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
where not is_bound
group by all
