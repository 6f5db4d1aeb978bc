-- One row per ordered pair of releases and title, stream, kind of game event or state field that only one holds.
{{ config(grain=['release', 'against', 'kind', 'name']) }}
with only_in_release as (
    select release, against, kind, name
    from {{ ref('release_comparisons') }}
    join {{ ref('release_contents') }} using (release)
    except
    select pairs.release, against, kind, name
    from {{ ref('release_comparisons') }} as pairs
    join {{ ref('release_contents') }} as contents on contents.release = against
),

both_ways as (
    select release, against, kind, name, 'new' as change from only_in_release
    union all
    select against, release, kind, name, 'dropped' from only_in_release
)

select
    release,
    against, -- The release that this one is compared with.
    kind, -- title, stream, event_kind or state_field.
    name, -- Its name.
    change -- new if only this release holds it, dropped if only the other does.
from both_ways
