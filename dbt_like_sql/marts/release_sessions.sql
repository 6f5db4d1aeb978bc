-- One row per release and kept session.
{{ config(grain=['release', 'session_id']) }}
select
    release,
    session_id
from {{ ref('release_members') }}
where membership = 'kept'
