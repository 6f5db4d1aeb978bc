-- One row per stretch of a session that another session shows too, found by the camera's path. The other is the one to keep.
{{ config(grain=['session_id', 'original_session_id', 'start_s', 'offset_s']) }}
with ranked as (
    select
        session_id,
        row_number() over (order by sync_status != 'certified', width * height desc, fps desc, duration_s desc, session_id) as place
    from {{ ref('sessions') }}
),

marks as materialized (
    select place, t_s, shape, hashes, row_number() over (order by place, t_s) as mark
    from {{ source('motion_marks') }}
    join ranked using (session_id)
),

-- Only the few marks before it in its bucket, so that a common shape costs no more than a rare one.
candidates as (
    select distinct mark, unnest(earlier) as original
    from (
        select mark, list(mark) over (partition by hash order by mark rows between 8 preceding and 1 preceding) as earlier
        from (select mark, unnest(hashes) as hash from marks)
    )
),

matches as (
    select own.place, other.place as original, own.mark, own.t_s, other.t_s - own.t_s as offset_s
    from candidates
    join marks as own using (mark)
    join marks as other on other.mark = candidates.original
    where own.place != other.place and list_dot_product(own.shape, other.shape) > 0.9
),

at_one_offset as (
    select *, sum(is_new::int) over (partition by place, original order by offset_s, mark) as alignment
    from (
        select *, coalesce(offset_s - lag(offset_s) over (partition by place, original order by offset_s, mark) > 0.1, true) as is_new
        from matches
    )
),

in_one_stretch as (
    select *, sum(is_new::int) over (partition by place, original, alignment order by mark) as stretch
    from (
        select * replace (coalesce(t_s - lag(t_s) over (partition by place, original, alignment order by mark) > 15, true) as is_new)
        from at_one_offset
    )
)

select
    own.session_id,
    other.session_id as original_session_id, -- The certified one, else the larger, the faster, the longer, or the first by id.
    greatest(min(t_s) - 3, 0) as start_s, -- Where the stretch begins in `session_id`, to within about 3 s.
    max(t_s) + 3 as end_s, -- Where it ends.
    round(median(offset_s), 2) as offset_s -- What to add to a time to get the original's.
from in_one_stretch
join ranked as own using (place)
join ranked as other on other.place = original
group by own.session_id, other.session_id, alignment, stretch
having count(*) >= 3 and count(*) >= 0.3 * (max(mark) - min(mark) + 1)
