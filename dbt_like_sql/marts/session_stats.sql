-- One row per kept session: totals over its frames, events and samples.
{{ config(grain=['session_id'], depends_on='session') }}
with frame_totals as (
    select
        session_id,
        sum(frames) as frames,
        sum(duration_ns) filter (keys is not null or pad_buttons is not null or has_axes) / 1e9 as input_s,
        sum(duration_ns) filter (
            has_other_input or uses_gamepad or len(keys) + len(keys_down) > 0 or len(buttons) + len(buttons_down) > 0
        ) / 1e9 as active_input_s,
        sum(duration_ns) filter (uses_gamepad) / 1e9 as gamepad_s,
        sum(duration_ns) filter (actions is not null) / 1e9 as actions_known_s,
        sum(duplicate_frames) as duplicate_frames,
        sum(black_frames) as black_frames,
        sum(idle_frames) as idle_frames,
        sum(unfocused_frames) as unfocused_frames,
        sum(pauses) as pauses
    from {{ ref('stg_frame_states') }}
    group by session_id
),

event_totals as (
    select
        session_id,
        sum(events) filter (stream = 'input') as input_events,
        sum(events) filter (stream = 'events') as game_events,
        count(*) filter (stream = 'state') as state_fields
    from {{ ref('session_events') }}
    group by session_id
),

sample_totals as (
    select
        session_id,
        count(*) as samples,
        count(*) filter (is_blank) as blank_samples,
        count(embedding_length) as embedded_samples
    from {{ ref('sampled_frames') }}
    group by session_id
)

select
    session_id,
    coalesce(frame_totals.frames, 0)::bigint as frames, -- Number of rows in frames.
    input_s, -- Seconds that the input log covers; null without one.
    -- Seconds with a key or button down, with the mouse or wheel moving, or with a gamepad in use.
    if(input_s is null, null, coalesce(active_input_s, 0)) as active_input_s,
    actions_known_s, -- Seconds for which the actions are known, idle ones included; null without bindings.
    coalesce(duplicate_frames, 0)::bigint as duplicate_frames, -- Frames that repeat the picture before them.
    coalesce(black_frames, 0)::bigint as black_frames, -- Frames with a black picture.
    coalesce(idle_frames, 0)::bigint as idle_frames, -- Frames in a stretch with a still picture and no input.
    coalesce(unfocused_frames, 0)::bigint as unfocused_frames, -- Frames in which the game lacked the focus.
    coalesce(pauses, 0)::bigint as pauses, -- Gaps between segments, and suspected pauses.
    coalesce(input_events, 0)::bigint as input_events, -- Number of raw input events.
    coalesce(game_events, 0)::bigint as game_events, -- Number of game events.
    coalesce(state_fields, 0) as state_fields, -- Number of distinct game state fields.
    coalesce(samples, 0) as samples, -- Number of sampled frames.
    coalesce(blank_samples, 0) as blank_samples, -- Number of sampled frames that are blank.
    coalesce(embedded_samples, 0) as embedded_samples, -- Number of sampled frames with an embedding.
    coalesce(gamepad_s, 0) as gamepad_s -- Seconds with a gamepad's button down, or a stick or trigger pushed.
from {{ ref('sessions') }}
left join frame_totals using (session_id)
left join event_totals using (session_id)
left join sample_totals using (session_id)
where is_kept
