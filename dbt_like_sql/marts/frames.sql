-- One row per video frame of a kept session. Row k covers the interval from frame k to frame k + 1.
-- A stream that is absent is null.
{{ config(materialized='view') }}
select
    session_id,
    frame,
    t_s,
    duration_s, -- Seconds to the next frame.
    keys, -- Keys held at the end of the interval, sorted.
    keys_down, -- Keys pressed during the interval. Auto-repeat is no press.
    keys_up, -- Keys released during the interval.
    keys_mask, -- The held keys as bits, in the order that the conversion manifest lists; null while a character of unknown place is held.
    buttons, -- Mouse buttons held at the end of the interval, sorted.
    buttons_down, -- Mouse buttons pressed during the interval.
    buttons_up, -- Mouse buttons released during the interval.
    actions, -- What the held keys, buttons and sticks do in the game; null without bindings, or where a held key's action is not known.
    mouse_dx, -- Mouse counts over the interval; right is positive.
    mouse_dy, -- Mouse counts over the interval; down is positive.
    scroll, -- Wheel movement over the interval.
    pos_x, -- Camera position, in metres where sessions.pose_is_metric, else in the game's units.
    pos_y, -- Camera position. The world is right-handed.
    pos_z, -- Camera position; z is up.
    yaw_deg, -- Counter-clockwise from +x seen from above, in [-180, 180).
    pitch_deg, -- Positive upward.
    roll_deg, -- Positive when the right side dips.
    is_duplicate, -- True if the picture repeats the frame before.
    is_black, -- True if the picture is black.
    is_idle, -- True inside a stretch with a still picture and no input.
    is_unfocused, -- True if the game lacked the focus for some of the interval.
    follows_pause, -- True if time is missing just before this frame: a gap between segments or a suspected pause.
    state::json as state, -- The latest value of each game state field.
    event_kinds, -- The kinds of game event in the interval.
    is_damaged, -- True if the picture or its depth is damaged; null where the audit did not look.
    -- False in a misaligned span of any stream. There, a partial session's pose and input are null.
    -- Null after an audit before version 3.
    is_aligned,
    is_zoomed, -- True where the lens is not the session's, as behind a scope; null where that is not known.
    {%- for stick in ['left_stick', 'right_stick'] %}
    {{ stick }}_x, -- From -1 to 1, right positive, as the mean over the interval; null without a gamepad.
    {{ stick }}_y, -- The same, up positive.
    {%- endfor %}
    left_trigger, -- From 0 to 1, as the mean over the interval.
    right_trigger, -- The same.
    pad_buttons, -- Gamepad buttons held at the end of the interval, sorted.
    pad_buttons_down, -- Gamepad buttons pressed during the interval.
    pad_buttons_up, -- Gamepad buttons released during the interval.
    focal_scale, -- This frame's declared focal length over sessions.fx; null where it never changes.
    is_menu, -- True in a menu or a loading screen; null where a quick audit did not look.
    is_typing, -- True while text is being typed; null without keys.
    scene, -- play, rest, menu, or uncontrolled where the input does not explain the camera.
    is_proved -- True if every stream was shown to be right here; null after a quick audit, or one before version 4.
from {{ source('frames') }}
