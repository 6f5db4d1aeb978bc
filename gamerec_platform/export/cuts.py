"""Where a session's clips lie, and which of its frames they show."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa

from gamerec_platform.columns import runs
from gamerec_platform.export.options import BLACK, IDLE
from gamerec_platform.motion import teleports
from gamerec_platform.schemas.session_tables import POSE_COLUMNS

LONGEST_STEP = 2.5  # in intervals of the export: a clip may span one dropped frame, but not two
TIE_S = 1e-6


def usable_rows(
    frames: pa.Table, without: Collection[str], shifts: Iterable[int] = (), depth: range | None = None
) -> np.ndarray:
    """The rows whose input leads from their picture to the next. `depth` is the frames that have a depth map."""

    def flagged(name: str) -> np.ndarray:
        return np.asarray(frames[name].fill_null(False))

    positions = np.column_stack([frames[name].to_numpy() for name in POSE_COLUMNS[:3]])
    jumps = flagged("follows_pause")[1:] | teleports(np.where(np.isfinite(positions), positions, np.nan))
    usable = np.append(~jumps, False) & ~flagged("is_unfocused")
    for omission, flag in ((IDLE, "is_idle"), (BLACK, "is_black")):
        if omission in without:
            usable &= ~flagged(flag)
    covered = [range(-shift, len(frames) - shift) for shift in shifts] + ([] if depth is None else [depth])
    for span in covered:
        usable[: max(span.start, 0)] = usable[max(span.stop, 0) :] = False
    return usable


def cut_clips(times_s: np.ndarray, usable: np.ndarray, fps: int, rows: int) -> np.ndarray:
    """A line for each clip: the frames that it shows, and then the frame that its last row leads to."""
    clips = [np.empty((0, rows + 1), np.int64)]
    stretches = runs(usable)
    for start, end in stretches[np.diff(stretches).ravel() >= rows]:
        shown = start + _nearest_to_ticks(times_s[start : end + 1] - times_s[start], fps)
        for first, last in runs(np.diff(times_s[shown]) <= LONGEST_STEP / fps):
            clips.append(shown[np.arange(first, last - rows + 1, rows)[:, None] + np.arange(rows + 1)])
    return np.concatenate(clips)


def _nearest_to_ticks(times_s: np.ndarray, fps: int) -> np.ndarray:
    """The frames that some tick lies nearest to, each once. A tie goes to the earlier frame."""
    steps = np.diff(times_s)
    reach_s = times_s + np.append(steps, steps[-1]) / 2 + TIE_S
    return np.flatnonzero(np.diff(np.floor(reach_s * fps), prepend=-1))
