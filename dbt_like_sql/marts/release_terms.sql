-- One row per release and set of terms on which its kept sessions were delivered.
{{ config(grain=['release', 'supplier', 'batch', 'licence', 'trainable', 'delete_by']) }}
select
    release,
    supplier, -- Who delivered the sessions.
    batch,
    licence, -- The licence of the delivery.
    trainable, -- False if the sessions may not be trained on.
    delete_by, -- The date by which they must be deleted.
    count(*) as sessions,
    {{ hours() }} as hours,
    list_sort(list_distinct(list(title))) as titles -- The titles concerned.
from {{ ref('stg_release_sessions') }}
group by all
