"""The rules of the conversion, as each session's manifest states them."""

import string

BINNING_RULES = {
    "interval": "Row k describes the interval from frame k to frame k + 1. The last one lasts the median interval.",
    "latency": "A latency that the recording declares is applied to every event before it is binned.",
    "mouse": "Counts are summed over the interval, right and down positive, and never clamped. Scroll is up positive.",
    "keys": "`keys` and `buttons` are those held at the interval's end, sorted. They carry across segments.",
    "taps": "A press and a release inside one interval is in both the `_down` and the `_up` list, and is not held.",
    "auto_repeat": "A key-down of a key that is held, or one marked as a repeat, is no press. Nor is a "
    "release and a press at one moment.",
    "focus": "Losing the focus releases every key and button.",
    "outside": "An event outside the video has a null frame. One before it still sets what is held at frame 0.",
    "pose": "Pose is the last sample of frame k, right-handed with z up. A frame without one is null.",
    "actions": "The supplier's own where it gives them; else those bound to whatever is held or pressed in the row.",
    "state": "Each game state field keeps its latest value from the frame at which it was logged.",
    "repair": "For a shift L, the stream's row k + L is moved to frame k. Frames left without data are null.",
    "absent": "What is absent, unread or not to be trusted is null, never zero or empty.",
}

# Bit i of `keys_mask` is set while MASK_KEYS[i] is held. Stored tables depend on this order: never change it.
MASK_KEYS = (
    *string.ascii_uppercase,
    *string.digits,
    *("SPACE", "TAB", "ESC", "ENTER", "BACKSPACE", "CAPSLOCK", "GRAVE"),
    *("LSHIFT", "RSHIFT", "SHIFT", "LCTRL", "RCTRL", "CTRL", "LALT", "RALT", "ALT"),
    *("ARROWUP", "ARROWDOWN", "ARROWLEFT", "ARROWRIGHT"),
    *(f"F{number}" for number in range(1, 9)),
)
