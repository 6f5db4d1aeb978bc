-- One row per session, key and the action that the key is bound to.
{{ config(grain=['session_id', 'key', 'action'], depends_on='session') }}
select distinct
    session_id,
    key,
    action
from {{ source('key_bindings') }}
