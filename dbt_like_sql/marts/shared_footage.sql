-- One row per stretch of a session that another session shows too, found by the camera's path or by the video's bytes. The other is the one to keep.
{{ config(grain=['session_id', 'original_session_id', 'start_s', 'offset_s']) }}
with ranked as (
    select
        session_id,
        duration_s,
        row_number() over (order by sync_status != 'certified', width * height desc, fps desc, duration_s desc, session_id) as place
    from {{ ref('sessions') }}
),

same_videos as (
    select place, min(place) over (partition by content) as original
    from (
        select session_id, md5(string_agg(sha256, '' order by path)) as content
        from {{ ref('files') }}
        semi join {{ ref('stg_clips') }} using (session_id)
        where stream = 'video'
        group by session_id
    )
    join ranked using (session_id)
    qualify place > original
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
),

-- A mark describes the 3 s around it, and a copy goes on for a while beyond its first and its last.
stretches as (
    select place, original, min(t_s) - 5 as start_s, max(t_s) + 5 as end_s, round(median(offset_s), 2) as offset_s
    from in_one_stretch
    anti join same_videos using (place, original)
    group by place, original, alignment, stretch
    having count(*) >= 3 and count(*) >= 0.3 * (max(mark) - min(mark) + 1)
    union all
    select place, original, 0, 'infinity'::double, 0 from same_videos
)

select distinct
    own.session_id,
    other.session_id as original_session_id, -- The certified one, else the larger, the faster, the longer, or the first by id.
    greatest(start_s, -offset_s, 0) as start_s, -- Where the stretch begins in `session_id`, or up to 5 s before that.
    least(end_s, other.duration_s - offset_s, own.duration_s) as end_s, -- Where it ends, or up to 5 s after that.
    offset_s -- What to add to a time to get the original's.
from stretches
join ranked as own using (place)
join ranked as other on other.place = original
