"""Checks on a log's own frame index and clock, and on rows that it wrote twice."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.model.columns import PAUSE_S, runs, spanned, uneven_steps
from gamerec_platform.model.findings import Code
from gamerec_platform.model.recording import Clock

ENOUGH_TICKS = 20  # the fewest different times that can show a pattern
CHANCE_SHARE = 0.01  # of the copies: a clock on which more rows that differ share a time is merely coarse
LONGEST_PAUSE_S = 60  # a recorder may stop while the game lacks the focus; a longer step is taken for the clock's
STRAY_ROWS = 2  # with a wrong time, and the clock still sound


def place_of(path: str, rows: pa.Table, row: int) -> str:
    return f"{path}, line {rows['line'][row]}" if "line" in rows.column_names else path


def without_copies(
    files: LogFiles, path: str, rows: pa.Table, times: np.ndarray, alike: Literal["never", "seldom", "often"]
) -> pa.Table:
    """`alike` is how often two true rows of this log can be the same.

    Where they can, copies count if the clock went back for them, as it does when a buffer is flushed again. For
    `seldom` those of one type also count if every such row has one, or if different ones hardly ever share a time.
    """
    latest = np.append(-np.inf, np.fmax.accumulate(times))[:-1]
    went_back, suspects = times < latest, times <= latest
    if not (went_back if alike == "often" else suspects).any():
        return rows
    places = np.flatnonzero(np.isin(times, times[suspects]))
    nth, of, nth_at_time = np.ones((3, len(rows)), int)
    nth[places], of[places], nth_at_time[places] = _occurrences(rows.take(places), times[places])
    copies = nth > 1
    if alike != "never":
        blocks = runs(copies)
        replayed = np.diff(np.append(0, np.cumsum(went_back))[blocks])[:, 0] > 0
        copies, is_copy = np.isin(np.arange(len(rows)), spanned(*blocks[replayed].T)), copies
        kinds = (
            pc.index_in(rows["type"], pc.unique(rows["type"])).to_numpy() if "type" in rows.column_names else 0 * nth
        )
        for own in (kinds == kind for kind in np.unique(kinds)):
            shows_pattern = alike == "seldom" and len(np.unique(times[own])) >= ENOUGH_TICKS
            if (of[own] % 2 == 0).mean() >= 1 - CHANCE_SHARE and (shows_pattern or went_back[own].any()):
                copies[own] = (nth > (of + 1) // 2)[own]
            if shows_pattern and ((nth_at_time > 1) & ~is_copy)[own].sum() <= CHANCE_SHARE * is_copy[own].sum():
                copies[own] = is_copy[own]
    if not copies.any():
        return rows
    where = place_of(path, rows, int(copies.argmax()))
    files.warn(Code.ROWS_REPEATED, f"{where}: {copies.sum():,} rows are written twice, and are counted once.")
    return rows.filter(~copies)


def _occurrences(rows: pa.Table, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's number among its equals, how many those are, and its number among the rows of its time and type."""
    values = {f"c{i}": rows[name] for i, name in enumerate(rows.column_names) if name != "line"}
    kinds = rows["type"] if "type" in rows.column_names else pa.nulls(len(rows), pa.string())
    equals = f"partition by {', '.join(values)}"
    with connect() as db:
        table = db.from_arrow(pa.table(values | {"time": times, "kind": kinds, "place": np.arange(len(rows))}))
        numbered = table.project(
            f"row_number() over ({equals} order by place) as nth, count(*) over ({equals}) as equals,"
            " row_number() over (partition by time, kind order by place) as nth_at_time, place"
        )
        return tuple(numbered.order("place").fetchnumpy().values())[:3]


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
