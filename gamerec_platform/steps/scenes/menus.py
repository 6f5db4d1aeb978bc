"""The frames that show a menu or a loading screen. docs/clips.md has the rules and their error rate."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import column, flags_in, flattened, moving_mean, runs, spanned
from gamerec_platform.model.schemas import GAME_STATE, TELEMETRY_PREFIX, conform
from gamerec_platform.steps import tuning
from gamerec_platform.steps.scenes.activity import View, count_of

SHORTEST_S, FADE_S = 0.7, 0.3
RESTING_SHARE = 0.9
QUIET_LEVELS = 1.0  # of change from frame to frame: a cursor or a progress bar, and no scene
NEW_LOOK = 0.25  # the change in the logarithms of brightness and contrast, together
IGNORED_SHARE, STEERING_SHARE = 0.3, 0.8
MENU_KEYS = {"keys_down": "ESC", "pad_buttons_down": "START"}
WORDS = r"(^|[^a-z])(in|is|main|pause)?_?(menus?|loading|paused?|gui|inventory_(open|screen))([^a-z]|$|open)"


def menu_frames(
    picture: pa.Table, view: View, hand: np.ndarray, rows: pa.Table, telemetry: Mapping[str, pa.Table], fps: float
) -> np.ndarray:
    frames, found = len(hand), np.zeros(len(hand), bool)
    edges = [0, *_new_screens(picture, view, fps).tolist(), frames]
    for start, end in pairwise(edges):
        inside = slice(start + 1, end)
        if end - start < SHORTEST_S * fps or len(edges) == 2 or view.rests[inside].mean() < RESTING_SHARE:
            continue
        is_quiet, is_ignored = np.nanmedian(view.change[inside]) < QUIET_LEVELS, hand[inside].mean() > IGNORED_SHARE
        # A cutscene's fixed shot begins with a leap of the camera. Before the first edge, a player may just wait.
        found[start:end] = is_ignored or (is_quiet and not view.snaps[start] and 0 < start < end < frames)
    # Some menus only slide in. They show by a hand that moves nothing, in a game whose camera otherwise obeys it.
    if (obeyed := hand & ~found).any() and (~view.rests[obeyed]).mean() > STEERING_SHARE:
        for start, end in runs(view.rests & (view.change < QUIET_LEVELS)):
            found[start:end] |= hand[start:end].sum() > max(SHORTEST_S * fps, IGNORED_SHARE * (end - start))
    for starts, ends in _declared(telemetry, frames):
        found[spanned(starts.clip(0, frames), ends.clip(0, frames))] = True
    return found | _after_menu_keys(view, rows, fps)


def _after_menu_keys(view: View, rows: pa.Table, fps: float) -> np.ndarray:
    """Flag the frames from a press of Escape or Start until the player moves the camera again, if that takes a while.

    The game may go on behind such a menu, and push the camera about.
    """
    pressed = []
    for name, key in MENU_KEYS.items():
        frames, keys = flattened(rows[name])
        pressed.append(frames[np.asarray(pc.equal(keys, key))])
    is_moved = moving_mean(1.0 * (view.turns | (view.travels & (count_of(rows) > 0))), FADE_S * fps) > 0.5
    if not is_moved.any():  # A fixed camera cannot show where a menu ends.
        return np.zeros(len(rows), bool)
    starts, moved = np.concatenate(pressed), np.append(np.flatnonzero(is_moved), len(rows))
    settled = np.minimum(starts + round(FADE_S * fps), len(rows))
    spans = np.column_stack([starts, moved[np.searchsorted(moved, settled)]])
    return flags_in(len(rows), spans[spans[:, 1] - starts >= SHORTEST_S * fps])


def _new_screens(picture: pa.Table, view: View, fps: float) -> np.ndarray:
    """The frames at which the picture takes on another look for good: at once, or by a fade while the camera rests."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    reach, change, frames = max(2, round(FADE_S * fps)), np.nan_to_num(view.change), np.arange(len(view.change))
    before, after = (frames - reach).clip(0), (frames + reach).clip(max=len(frames) - 1)
    look = np.log([column(picture, name, len(frames)) + tuning.PICTURE_NOISE for name in ("mean", "spread")])
    differs = ~(np.abs(look[:, after] - look[:, before]).sum(axis=0) < NEW_LOOK)  # an older scan has no look
    calm = np.minimum(*(moving_mean(change, reach)[side] for side in (before, after)))
    padded = np.pad(change, 1)
    is_sudden = (change > tuning.CUT_LEVELS) & (change > tuning.JUMP_RATIO * np.maximum(padded[:-2], padded[2:]))
    is_sudden &= change > 10 * calm
    is_stark = change > tuning.STARK_RATIO * np.maximum(padded[:-2], padded[2:])
    is_fade = minimum_filter1d(view.rests, 2 * reach) & np.isfinite(look[0]) & (change > QUIET_LEVELS)
    candidates = (is_sudden & is_stark) | ((is_sudden | is_fade) & differs & np.isfinite(look[0]))
    candidates &= differs | (change > 3 * tuning.CUT_LEVELS)
    return np.flatnonzero(candidates & (change == maximum_filter1d(change * candidates, 2 * reach + 1)))


def _declared(telemetry: Mapping[str, pa.Table], frames: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The starts and ends that the supplier's annotations and game state give."""

    def says(texts: pa.ChunkedArray) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(texts, WORDS, ignore_case=True).fill_null(False))

    notes = telemetry.get(f"{TELEMETRY_PREFIX}annotation")
    if notes is not None and "end_frame" in notes.column_names and not pa.types.is_string(notes["end_frame"].type):
        labels = [
            says(texts)
            for texts in notes.select([name for name in notes.column_names if name != "session_id"]).columns
            if pa.types.is_string(texts.type)
        ]
        spans = np.array([column(notes, name, len(notes)) for name in ("frame", "end_frame")])
        starts, ends = spans[:, np.any(labels, axis=0) & np.isfinite(spans).all(axis=0)].clip(0, frames).astype(int)
        yield starts, ends
    if (state := telemetry.get("game_state")) is not None:
        state = conform(GAME_STATE, state).filter(pc.field("frame").is_valid() & pc.field("field").is_valid())
        state = state.sort_by([("field", "ascending"), ("frame", "ascending")])
        is_on = says(state["field"]) & (np.nan_to_num(state["value"].to_numpy()) != 0)
        is_on |= says(state["value_text"]) | (says(state["field"]) & np.isin(state["value_text"], ["true"]))
        starts, fields = state["frame"].to_numpy(), state["field"].to_numpy()
        ends = np.where(np.append(fields[1:] == fields[:-1], False)[: len(state)], np.roll(starts, -1), frames)
        yield starts[is_on], ends[is_on]
