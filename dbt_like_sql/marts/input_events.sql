-- One row per raw input event of a kept session, in one vocabulary for all layouts.
{{ config(materialized='view') }}
select
    session_id,
    frame, -- The frame whose interval holds the event; null outside the video.
    t_s,
    -- key_down, key_up, button_down, button_up, mouse_move, scroll, pad_down, pad_up, pad_axis, focus_lost or
    -- focus_gained.
    type,
    key,
    dx, -- Movement to the right, in the device's counts. For pad_axis, the new value of the axis in `key`.
    dy, -- Vertical movement, in the device's counts. For the mouse, down is positive.
    repeat -- True for a key_down that is auto-repeat.
from {{ source('input_events') }}
