-- One row per release and title with an input log: how far and how soon the camera answers the hand.
-- Each middle value is one session's own, since the mean of a usual and an inverted mouse would be nobody's.
{{ config(grain=['release', 'title']) }}
with measured as (
    select
        *,
        -- A repair removes the game's latency along with the recorder's fault, so such a session shows none.
        if(coalesce(input_shift_frames, 0) = 0, 1000 * -input_lag_frames / fps, null) as latency_ms
    from {{ ref('stg_release_sessions') }}
    where has_input
)

select
    release,
    title,
    count(*) as sessions, -- Number of kept sessions with an input log.
    {%- for measure, meaning in [
        ('deg_per_count_x', 'degrees that the camera turns right for one count of the mouse'),
        ('deg_per_count_y', 'degrees that it turns down for one count'),
        ('latency_ms', 'milliseconds by which the picture lags behind the logged input, in whole frames'),
    ] %}
    -- The middle session's {{ meaning }}; null where none was measured.
    quantile_disc({{ measure }}, 0.5) as {{ measure }},
    min({{ measure }}) as least_{{ measure }}, -- The least among the sessions.
    max({{ measure }}) as most_{{ measure }}, -- The greatest.
    count({{ measure }}) as {{ measure }}_sessions, -- Number of sessions in which it was measured.
    {%- endfor %}
from measured
group by release, title
