"""Checks on a log's own frame index and clock, and on rows that it wrote twice."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.model.columns import PAUSE_S, runs, uneven_steps
from gamerec_platform.model.findings import Code
from gamerec_platform.model.packed import PackedTable, in_slices
from gamerec_platform.model.recording import Clock

ENOUGH_TICKS = 20  # the fewest different times that can show a pattern
CHANCE_SHARE = 0.01  # of the copies: a clock on which more rows that differ share a time is merely coarse
LONGEST_PAUSE_S = 60  # a recorder may stop while the game lacks the focus; a longer step is taken for the clock's
STRAY_ROWS = 2  # with a wrong time, and the clock still sound

Rows = TypeVar("Rows", pa.Table, PackedTable)


def place_of(path: str, rows: pa.Table | PackedTable, row: int) -> str:
    return f"{path}, line {rows['line'][row]}" if "line" in rows.column_names else path


def without_copies(
    files: LogFiles, path: str, rows: Rows, times: np.ndarray, alike: Literal["never", "seldom", "often"]
) -> Rows:
    """`alike` is how often two true rows of this log can be the same.

    Where they can, copies count if the clock went back for them, as it does when a buffer is flushed again. For
    `seldom` those of one type also count if every such row has one, or if different ones hardly ever share a time.
    """
    went_back, shared = _not_rising(times)
    if not (went_back.any() if alike == "often" else shared.size):
        return rows
    packed = PackedTable.of(rows)
    is_copy, is_paired, is_second_half, shares_time = _occurrences(packed, times, shared)
    copies = is_copy
    if alike != "never" and is_copy.any():
        blocks, backs = runs(is_copy), np.flatnonzero(went_back)
        replayed = np.diff(np.searchsorted(backs, blocks))[:, 0] > 0
        copies = is_copy.copy()
        copies[is_copy] = np.repeat(replayed, np.diff(blocks)[:, 0])
        kinds = packed.codes("type") if "type" in rows.column_names else np.zeros(len(rows), np.int8)
        for own in (kinds == kind for kind in np.unique(kinds)):
            shows_pattern = alike == "seldom" and _has_enough_ticks(times, own)
            if is_paired[own].mean() >= 1 - CHANCE_SHARE and (shows_pattern or went_back[own].any()):
                copies[own] = is_second_half[own]
            if shows_pattern and (shares_time & ~is_copy)[own].sum() <= CHANCE_SHARE * is_copy[own].sum():
                copies[own] = is_copy[own]
    if not copies.any():
        return rows
    where = place_of(path, rows, int(copies.argmax()))
    files.warn(Code.ROWS_REPEATED, f"{where}: {copies.sum():,} rows are written twice, and are counted once.")
    return rows.filter(~copies)


def _not_rising(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flag the rows at which the clock has gone back. Also return the times that more than one row may have."""
    latest = np.fmax.accumulate(times)[:-1]
    went_back = np.zeros(len(times), bool)
    went_back[1:] = times[1:] < latest
    is_suspect = times[1:] <= latest
    del latest
    return went_back, np.unique(times[1:][is_suspect])


def _has_enough_ticks(times: np.ndarray, chosen: np.ndarray) -> bool:
    firsts = [np.unique(times[part][chosen[part]])[:ENOUGH_TICKS] for part in in_slices(len(times))]
    return len(np.unique(np.concatenate(firsts))) >= ENOUGH_TICKS


def _occurrences(rows: PackedTable, times: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Return four flags for each row. Only rows at one of the `shared` times can have any.

    An equal row comes before it. It and its equals are an even number. It is in the later half of them. A row of
    its time and type comes before it.
    """
    flags, values = np.zeros((4, len(rows)), bool), rows.without("line")
    is_shared = [shared[np.searchsorted(shared[:-1], times[part])] == times[part] for part in in_slices(len(times))]
    places = np.flatnonzero(np.concatenate(is_shared))
    if (times[1:] < times[:-1]).any() or np.isnan(times).any():
        places = places[np.argsort(times[places], kind="stable")]
    # Equal rows have one time, so the rows are compared a stretch of time at once.
    firsts = places[[part.start for part in in_slices(len(places))][1:]]
    for own in np.split(places, np.searchsorted(times[places], times[firsts])):
        part = values.rows(own)
        columns = {f"c{i}": column for i, column in enumerate(part.columns)}
        kinds = part["type"] if "type" in part.column_names else pa.nulls(len(own), pa.string())
        equals = f"partition by {', '.join(columns)}"
        with connect() as db:
            table = db.from_arrow(pa.table(columns | {"time": times[own], "kind": kinds, "place": own}))
            numbered = table.project(
                f"row_number() over ({equals} order by place) as nth, count(*) over ({equals}) as equals,"
                " row_number() over (partition by time, kind order by place) as nth_at_time, place"
            )
            nth, of, nth_at_time, place = numbered.fetchnumpy().values()
        flags[:, place] = nth > 1, of % 2 == 0, nth > (of + 1) // 2, nth_at_time > 1
    return flags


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
    kinds: np.ndarray | None = None,
) -> int | None:
    """Returns the frame that the clock jumps back to, if it does. Each of `kinds` may be logged in its own order."""
    if not (back := np.flatnonzero(np.diff(times_s) < -slack_s)).size:
        return None
    step, frame = times_s[back[0]] - times_s[back[0] + 1], max(int(frames[back[0] + 1]), 0)
    message = f"The clock of {path} goes back by {step * 1000:.0f} ms at frame {frame} ({len(back)} in all)."
    files.warn(Code.CLOCK_BACKWARD, message, frame, frame + 1)
    kinds = np.zeros(len(frames), np.int8) if kinds is None else kinds
    owns = (kinds == kind for kind in np.unique(kinds))
    landings = np.concatenate([_landings(frames, times_s, own) for own in owns])
    if not landings.size:
        return None
    start = max(int(landings.min()), 0)
    files.warn(Code.CLOCK_JUMP, f"The clock of {path} jumps back at frame {start}.", start, start + 1)
    return start


def _landings(frames: np.ndarray, times_s: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return the frames to which the clock of these rows jumps back."""
    jumps = np.flatnonzero(_lasting_steps(times_s[own]) < -PAUSE_S)
    return frames[np.flatnonzero(own)[jumps + 1]]


def _lasting_steps(times_s: np.ndarray) -> np.ndarray:
    """Return the steps between the times, without those to and from strays."""
    steps = np.empty(len(times_s) - 1)
    for part in in_slices(len(steps)):
        around = times_s.take(np.arange(part.start - STRAY_ROWS, part.stop + 1 + STRAY_ROWS), mode="clip")
        steps[part] = np.diff(np.median(sliding_window_view(around, 2 * STRAY_ROWS + 1), axis=1))
    return steps


def check_leaps(files: LogFiles, path: str, frames: np.ndarray, ahead_s: np.ndarray, limit_s: float) -> None:
    """`ahead_s` is how far the log's clock is ahead of the video's at each of `frames`."""
    steps = _lasting_steps(ahead_s) if ahead_s.size and np.ptp(ahead_s) > limit_s else np.zeros(0)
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
