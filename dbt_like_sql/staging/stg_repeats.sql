-- Each stretch whose footage was there before, in a better session or earlier in its own. docs/padding.md has the method.
{{ config(materialized='table') }}
{% set channels, neighbours, reach_s = 5, 3, 20 %}
{# Marks whose codes differ in few bits are always followed up. Of the doubtful pairs, only the best are. #}
{% set few_bits, doubtful_bits, most_doubtful = 26, 36, 50000 %}
{# A second of play has at least this much energy, and a second at rest under a tenth of it. #}
{% set lively = trace_rate * channels * trace_unit ** 2 / 2 %}

{# For each second in `wanted`, how well its trace fits the original's, `shift` ticks later. #}
{% macro compared(wanted) %}
    select
        place, original, shift, second,
        list_dot_product(own_trace, other_trace) as shared,
        list_dot_product(own_trace, own_trace) as own_energy,
        list_dot_product(other_trace, other_trace) as other_energy
    from (
        select
            wanted.*,
            own.trace::float[] as own_trace,
            wanted.second * {{ trace_rate }} + shift - other.second * {{ trace_rate }} as skipped,
            other.with_next[skipped * {{ channels }} + 1:(skipped + {{ trace_rate }}) * {{ channels }}]::float[] as other_trace
        from {{ wanted }} as wanted
        join traces as own using (place, second)
        join traces as other
            on other.place = original and other.second = wanted.second + floor(shift / {{ trace_rate }})::int
    )
{% endmacro %}

with ranked as materialized (from {{ ref('stg_ranks') }}),

same_videos as (
    select place, min(place) over (partition by content) as original
    from (
        select session_id, md5(string_agg(sha256, '' order by path)) as content
        from {{ source('files') }}
        where stream = 'video'
        group by session_id
    )
    join ranked using (session_id)
    qualify place > original
),

marks as materialized (
    select place, mark_tick as tick, mark_code as code, mark_check
    from {{ source('footage_traces') }}
    join ranked using (session_id)
    where mark_code is not null
),

-- Alike codes lie side by side in at least one of eight orders, so no mark is held against more than a few others.
alike_marks as (
    {% for low_bits in range(64, 0, -8) %}
    select distinct
        greatest((place, tick), (other.place, other.tick)) as later,
        least((place, tick), (other.place, other.tick)) as earlier,
        bit_count(xor(code, other.code))::int + bit_count(xor(mark_check, other.mark_check)) as differing_bits
    from (
        select *, unnest([{% for back in range(1, neighbours + 1) %}lag(marks, {{ back }}) over sorted, {% endfor %}]) as other
        from marks
        window sorted as (order by code & {{ 2 ** low_bits - 1 }}::ubigint, code, place, tick)
    )
    where differing_bits <= {{ doubtful_bits }}
    {{ 'union' if not loop.last }}
    {% endfor %}
),

-- A jolt may peak a tick sooner or later in a copy. A loop is at least a second long.
guesses as materialized (
    select later[1] as place, earlier[1] as original, earlier[2] - later[2] + slip as shift, later[2] // {{ trace_rate }} as second
    from (
        from alike_marks
        qualify differing_bits <= {{ few_bits }} or row_number() over (order by differing_bits, later, earlier) <= {{ most_doubtful }}
    ), unnest([-1, 0, 1]) as slips(slip)
    where (place != original or shift <= -{{ trace_rate }}) and (place, original) not in (select (place, original) from same_videos)
    group by all
),

traces as materialized (
    select
        place, second, trace,
        list_resize(trace || coalesce(lead(trace) over (partition by place order by second), []), {{ 2 * trace_rate * channels }}, 0) as with_next
    from {{ source('footage_traces') }}
    join ranked using (session_id)
    where place in (select place from guesses union select original from guesses)
),

around_good_guesses as (
    select distinct place, original, shift, second + step as second
    from (
        select *, shared / sqrt(own_energy * other_energy + 1) as fit
        from ({{ compared('guesses') }})
        qualify fit > 0.6
            and fit = max(fit) over (partition by place, original, second order by shift range between 2 preceding and 2 following)
    ), range(-{{ reach_s }}, {{ reach_s + 1 }}) as steps(step)
),

-- Two seconds at rest are alike as well. A stretch goes on over one second that is not.
alike_seconds as (
    select *, count(*) filter (is_first) over (partition by place, original, shift order by second) as stretch
    from (
        select *, coalesce(second - lag(second) over (partition by place, original, shift order by second) > 2, true) as is_first
        from ({{ compared('around_good_guesses') }})
        where shared + {{ lively / 10 }} > 0.5 * sqrt((own_energy + {{ lively / 10 }}) * (other_energy + {{ lively / 10 }}))
    )
),

stretches as (
    select
        place, original, min(second) - 1 as start_s, max(second) + 2 as end_s, shift / {{ trace_rate }} as offset_s,
        sum(shared) / sqrt(sum(own_energy) * sum(other_energy) + 1) as fit
    from alike_seconds
    group by place, original, shift, stretch
    -- The shorter a stretch is, the better it can fit by chance. Any two rests fit, so they are no evidence.
    having count(*) filter (shared > {{ lively / 3 }}) >= 4 and fit > 0.58 + 0.8 / count(*) filter (shared > {{ lively / 3 }})
    union all
    select place, original, 0, 'infinity'::double, 0, 1 from same_videos
),

bounded as (
    select
        own.session_id,
        other.session_id as original_session_id,
        abs(round(greatest(start_s, -offset_s, 0), 3)) as start_s,
        least(end_s, round(other.duration_s - offset_s, 3) + 0.001, own.duration_s) as end_s,
        round(offset_s, 2) as offset_s,
        fit,
        stretches.start_s as rough_start_s,
        stretches.end_s as rough_end_s
    from stretches
    join ranked as own using (place)
    join ranked as other on other.place = original
)

-- A stretch that lies within a longer or a better one says nothing new.
select session_id, original_session_id, start_s, end_s, offset_s
from bounded
qualify rough_end_s > coalesce(max(rough_end_s) over (
    partition by session_id, original_session_id order by rough_start_s, rough_end_s desc, fit desc, offset_s
    rows between unbounded preceding and 1 preceding
), -1)
