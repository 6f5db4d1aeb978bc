-- The one full pass over `frames`: the time that each session spent in each distinct state of input and flags.
{{ config(materialized='table', depends_on='session') }}
select
    session_id,
    if(is_typing, [], keys) as keys, -- A typed key is no action, and even a count of it tells of the text.
    if(is_typing, [], keys_down) as keys_down,
    buttons,
    buttons_down,
    pad_buttons,
    pad_buttons_down,
    if(is_typing and actions is not null, [], actions) as actions,
    coalesce(mouse_dx, left_stick_x, right_stick_x, left_trigger, right_trigger) is not null as has_axes,
    coalesce(
        greatest(abs(left_stick_x), abs(left_stick_y), abs(right_stick_x), abs(right_stick_y), left_trigger, right_trigger)
        > {{ dead_zone }} or len(pad_buttons) + len(pad_buttons_down) > 0,
        false
    ) as uses_gamepad,
    coalesce(
        mouse_dx != 0 or mouse_dy != 0 or scroll != 0 or len(keys_up) > 0 or len(buttons_up) > 0, false
    ) as has_other_input,
    count(*) as frames,
    count(*) filter (is_duplicate) as duplicate_frames,
    count(*) filter (is_black) as black_frames,
    count(*) filter (is_idle) as idle_frames,
    count(*) filter (is_unfocused) as unfocused_frames,
    count(*) filter (follows_pause) as pauses,
    -- Whole numbers add up the same in any order, and in constant memory.
    sum((duration_s * 1e9)::bigint) as duration_ns
from {{ ref('frames') }}
group by all
