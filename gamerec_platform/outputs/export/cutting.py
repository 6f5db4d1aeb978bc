"""Where a session's clips lie, which of its frames they show, and their rows at the export's rate."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import (
    MOUSE_COLUMNS,
    STREAM_COLUMNS,
    column,
    cuts,
    flattened,
    gathered,
    masked,
    runs,
    shifted,
    spanned,
)
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import LOOK_COLUMNS, PAD_AXES
from gamerec_platform.outputs.export.options import EVENTS, HEARD, STATE

LONGEST_STEP = 2.5  # in intervals of the export: a clip may span one dropped frame, but not two
TIE_S = 1e-6
HELD = ("keys", "buttons", "pad_buttons")
AT_ANY_TIME = ("keys_down", "keys_up", "buttons_down", "buttons_up", "actions", "pad_buttons_down", "pad_buttons_up")
SHORTEST_STRETCH = 2  # A single row shows no change.


def usable_rows(frames: pa.Table) -> np.ndarray:
    """Flag the rows whose input leads from their picture to the next."""
    return np.append(~cuts(frames)[1:], False)


def has_data(frames: int, streams: Iterable[tuple[np.ndarray, int]]) -> np.ndarray:
    """Flag the frames to which a repair gives a row of each stream. `streams` has each one's shifts and its length."""
    usable = np.ones(frames, bool)
    for shifts, length in streams:
        source = np.arange(frames) + shifts
        usable &= (source >= 0) & (source < length) & (np.diff(shifts, append=shifts[-1:]) == 0)
    return usable


def retimed(frames: pa.Table, lags: Mapping[str, int], is_free: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Return the frames with these lags taken out, and flag those whose rows all come from free frames beside them."""
    shot, is_whole = np.cumsum(cuts(frames)), is_free.copy()
    for lag in lags.values():
        is_whole &= (shifted(is_free, lag) == 1) & (shifted(shot, lag) == shot)
    moved = Repair(shifts=dict(lags)).rows(frames)
    for name in LOOK_COLUMNS:
        values = _finite(shifted(column(frames, name, len(frames)), lags.get("input", 0)))
        moved = moved.set_column(moved.column_names.index(name), name, values)
    return moved, is_whole


def cut_stretches(times_s: np.ndarray, usable: np.ndarray, fps: int, shortest: int) -> Iterator[np.ndarray]:
    """Yield, for each unbroken stretch, the frames that it shows and then the frame that its last row leads to."""
    stretches = runs(usable)
    for start, end in stretches[np.diff(stretches).ravel() >= shortest]:
        shown = start + _nearest_to_ticks(times_s[start : end + 1] - times_s[start], fps)
        for first, last in runs(np.diff(times_s[shown]) <= LONGEST_STEP / fps):
            if last - first >= shortest:
                yield shown[first : last + 1]


def cut_clips(times_s: np.ndarray, usable: np.ndarray, fps: int, rows: int) -> np.ndarray:
    """Return a line of the same for each whole clip that the stretches hold."""
    clips = [np.empty((0, rows + 1), np.int64)]
    for shown in cut_stretches(times_s, usable, fps, rows):
        clips.append(shown[np.arange(0, len(shown) - rows, rows)[:, None] + np.arange(rows + 1)])
    return np.concatenate(clips)


def _nearest_to_ticks(times_s: np.ndarray, fps: int) -> np.ndarray:
    """The frames that some tick lies nearest to, each once. A tie goes to the earlier frame."""
    steps = np.diff(times_s)
    reach_s = times_s + np.append(steps, steps[-1]) / 2 + TIE_S
    return np.flatnonzero(np.diff(np.floor(reach_s * fps), prepend=-1))


def merge_rows(frames: pa.Table, starts: np.ndarray, ends: np.ndarray) -> pa.Table:
    """One row for each range of frames. A sum or a union with an unknown part is unknown."""
    parts, owners = spanned(starts, ends), np.repeat(np.arange(len(starts)), ends - starts)
    times_s = frames["t_s"].to_numpy()
    columns = {"frame": starts, "t_s": times_s[starts], "duration_s": times_s[ends] - times_s[starts]}
    for name in (name for name in (*MOUSE_COLUMNS, *LOOK_COLUMNS) if name in frames.column_names):
        columns[name] = _finite(np.bincount(owners, frames[name].to_numpy()[parts], len(starts)))
    for name in (name for name in PAD_AXES if name in frames.column_names):
        lengths_s = times_s[parts + 1] - times_s[parts]
        summed = np.bincount(owners, frames[name].to_numpy()[parts] * lengths_s, len(starts))
        columns[name] = _finite((summed / np.bincount(owners, lengths_s, len(starts))).round(9))
    for name in (name for name in HELD if name in frames.column_names):
        columns[name] = frames[name].take(ends - 1)
    for name in (name for name in (*AT_ANY_TIME, EVENTS) if name in frames.column_names):
        lists = frames[name].take(parts)
        places, names = flattened(lists)
        unknown = np.bincount(owners, np.asarray(pc.is_null(lists)), len(starts))
        columns[name] = masked(gathered(len(starts), owners[places], names), unknown == 0)
    for name in (name for name in STREAM_COLUMNS["pose"] if name in frames.column_names):
        columns[name] = _finite(frames[name].to_numpy()[starts])
    for name in (name for name in (STATE, HEARD) if name in frames.column_names):
        columns[name] = frames[name].take(starts)
    return pa.table(columns)


def _finite(values: np.ndarray) -> pa.Array:
    """Tables that an earlier release stored can hold numbers that would be infinite in 32 bits."""
    return pa.array(values, pa.float64(), mask=~(np.abs(values) < np.finfo(np.float32).max))
