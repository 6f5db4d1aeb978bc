"""Checks on a log's own frame index and clock."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.findings import Code
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.repeated_rows import place_of, without_copies
from gamerec_platform.session import Clock
from gamerec_platform.timing import PAUSE_S, uneven_steps

LONGEST_PAUSE_S = 60  # a recorder may stop while the game lacks the focus; a longer step is taken for the clock's
STRAY_ROWS = 2  # with a wrong time, and the clock still sound


@dataclass(frozen=True)
class FrameRows:
    rows: pa.Table  # in frame order; of rows that repeat an index, the last
    frames: np.ndarray
    count: int  # the frames that the log accounts for


def place_rows(files: LogFiles, path: str, rows: pa.Table, index: str, clock: Clock) -> FrameRows:
    """Place a log with one row a frame by its own index, so that a lost row shifts no other."""
    once = without_copies(files, path, rows, rows[index].to_numpy(), alike="never")
    from_one = len(once) == clock.frames and np.array_equal(once[index], np.arange(1, clock.frames + 1))
    if from_one:
        files.warn(Code.INDEX_FROM_ONE, f"{path} counts its frames from 1, so its first row is taken as frame 0.")
    frames = rows[index].to_numpy() - from_one
    steps = np.diff(frames, prepend=-1)
    for code, where, fault in (
        (Code.INDEX_GAP, steps > 1, "skips ahead"),
        (Code.INDEX_REPEAT, steps < 1, "fails to rise"),
    ):
        if (places := np.flatnonzero(where)).size:
            row, frame = int(places[0]), int(frames[places[0]])
            message = f"the frame index {fault}, from {frame - steps[row]} to {frame} ({len(places)} in all)."
            files.warn(code, f"{place_of(path, rows, row)}: {message}", max(frame, 0), max(frame, 0) + 1)
    distinct, from_end = np.unique(frames[::-1], return_index=True)
    counts = (len(once), len(distinct), int(frames.max(initial=-1)) + 1)
    worst = max(counts, key=lambda count: abs(count - clock.frames))
    return FrameRows(rows if (steps == 1).all() else rows.take(len(frames) - 1 - from_end), distinct, worst)


def check_forward(
    files: LogFiles,
    path: str,
    frames: np.ndarray,
    times_s: np.ndarray,
    slack_s: float = 0,
    types: pa.Array | pa.ChunkedArray | None = None,
) -> int | None:
    """Returns the frame that the clock jumps back to, if it does. Each of `types` may be logged in its own order."""
    if not (back := np.flatnonzero(np.diff(times_s) < -slack_s)).size:
        return None
    step, frame = times_s[back[0]] - times_s[back[0] + 1], max(int(frames[back[0] + 1]), 0)
    message = f"The clock of {path} goes back by {step * 1000:.0f} ms at frame {frame} ({len(back)} in all)."
    files.warn(Code.CLOCK_BACKWARD, message, frame, frame + 1)
    kinds = np.zeros(len(frames)) if types is None else pc.index_in(types, pc.unique(types)).to_numpy()
    owns = (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))
    landings = np.concatenate([frames[own[1:][np.diff(_steadied(times_s[own])) < -PAUSE_S]] for own in owns])
    if not landings.size:
        return None
    start = max(int(landings.min()), 0)
    files.warn(Code.CLOCK_JUMP, f"The clock of {path} jumps back at frame {start}.", start, start + 1)
    return start


def _steadied(times_s: np.ndarray) -> np.ndarray:
    """Without strays. A step that lasts is kept as it is."""
    return np.median(sliding_window_view(np.pad(times_s, STRAY_ROWS, "edge"), 2 * STRAY_ROWS + 1), axis=1)


def check_leaps(files: LogFiles, path: str, frames: np.ndarray, ahead_s: np.ndarray, limit_s: float) -> None:
    """`ahead_s` is how far the log's clock is ahead of the video's at each of `frames`."""
    steps = np.diff(_steadied(ahead_s)) if ahead_s.size and np.ptp(ahead_s) > limit_s else np.zeros(0)
    if (leaps := np.flatnonzero(steps > limit_s)).size:
        frame = max(int(frames[leaps[0] + 1]), 0)
        message = f"The clock of {path} jumps ahead by {steps[leaps[0]]:.4g} s at frame {frame} ({len(leaps)} in all)."
        files.warn(Code.CLOCK_JUMP, message, frame, frame + 1)


def check_steady(files: LogFiles, path: str, frames: np.ndarray, times_s: np.ndarray, clock: Clock) -> np.ndarray:
    """Check a per-frame log's timestamps against the video's rate. Returns the frames that follow missing time."""
    frames, times_s = frames[np.isfinite(times_s)], times_s[np.isfinite(times_s)]
    check_forward(files, path, frames, times_s)
    check_leaps(files, path, frames, times_s - frames / clock.fps, LONGEST_PAUSE_S)
    excess_s = np.diff(times_s) - np.diff(frames) / clock.fps
    if finding := uneven_steps(path, frames[1:], excess_s, clock.fps):
        files.findings.append(finding)
    return frames[1:][excess_s > PAUSE_S]
