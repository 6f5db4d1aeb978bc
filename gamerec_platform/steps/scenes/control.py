"""The stretches in which the input does not explain the camera.

The files cannot tell a cutscene or a death from a logger that has died, and neither teaches what an action does.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import DEAD_ZONE, MOUSE_COLUMNS, column, flags_in, moving_mean, runs, sums_in
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.steps.scenes.activity import DEVICES, View, count_of

UNEXPLAINED_S = 1.0  # A fall or a glide moves the camera for a moment without any input.
STEADY_PLAY_S = 5.0  # Another device may explain the motion for this long, as a key that is held does.
OBEYED_SHARE = 0.5  # A device drives a motion if the two go together in this share of the time.


def _presses(rows: pa.Table) -> np.ndarray:
    """Where a key or a button goes down or up, or a stick moves."""
    found = count_of(rows, [f"{device}_{edge}" for device in DEVICES for edge in ("down", "up")]) > 0
    for axis in (np.nan_to_num(column(rows, name, len(rows))) for name in PAD_AXES):
        found[1:] |= axis[1:] != axis[:-1]
    return found


def silent_frames(rows: pa.Table) -> np.ndarray:
    """Where the input log has no event."""
    return ~np.nan_to_num([column(rows, name, len(rows)) for name in MOUSE_COLUMNS]).any(axis=0) & ~_presses(rows)


def uncontrolled_frames(view: View, hand: np.ndarray, rows: pa.Table, fps: float) -> np.ndarray:
    mouse, pad = (np.stack([column(rows, name, len(rows)) for name in names]) for names in (MOUSE_COLUMNS, PAD_AXES))
    is_logged = np.isfinite(mouse).any(axis=0) | np.isfinite(pad).any(axis=0) | np.asarray(pc.is_valid(rows["keys"]))
    mouse, pad = np.nan_to_num(mouse), np.nan_to_num(pad)
    aims = mouse.any(axis=0) | (np.abs(pad[2:4]) > DEAD_ZONE).any(axis=0)
    holds = (count_of(rows) > 0) | (np.abs(pad) > DEAD_ZONE).any(axis=0)

    def stretches(where: np.ndarray, unexplained: np.ndarray, seconds: float) -> np.ndarray:
        """The whole of each run of `where` that holds so much of what is unexplained."""
        spans = runs(where & is_logged)
        return flags_in(len(rows), spans[sums_in(unexplained, spans) >= seconds * fps])

    silent = silent_frames(rows)
    found = stretches(silent, ~view.rests & ~holds, UNEXPLAINED_S) | stretches(silent, ~view.rests, STEADY_PLAY_S)
    if hand.any() and view.turns[hand].mean() > OBEYED_SHARE:
        turns_alone = view.turns & (moving_mean(hand * 1.0, fps / 2) == 0)
        found |= stretches(~aims, turns_alone & (view.is_posed | ~holds), UNEXPLAINED_S)
        found |= stretches(~aims, turns_alone, STEADY_PLAY_S)
        found |= stretches(view.rests, hand, UNEXPLAINED_S)  # The hand moves nothing, as after a death.
    if view.travels.any() and holds[view.travels].mean() > OBEYED_SHARE:
        found |= stretches(~_presses(rows) & ~holds, view.travels, STEADY_PLAY_S)
    return found
