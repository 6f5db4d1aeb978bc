"""Checks on a log's own frame index and clock."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.session import Clock
from gamerec_platform.timing import PAUSE_S, uneven_steps


@dataclass(frozen=True)
class FrameRows:
    rows: pa.Table  # in frame order; of rows that repeat an index, the last
    frames: np.ndarray
    count: int  # the frames that the log accounts for


def place_rows(files: LogFiles, path: str, rows: pa.Table, index: str, clock: Clock) -> FrameRows:
    """Place a log with one row a frame by its own index, so that a lost row shifts no other."""
    frames = rows[index].to_numpy()
    if len(frames) == clock.frames and np.array_equal(frames, np.arange(1, clock.frames + 1)):
        files.warn("index_from_one", f"{path} counts its frames from 1, so its first row is taken as frame 0.")
        frames = frames - 1
    steps = np.diff(frames, prepend=-1)
    for code, where, fault in (("index_gap", steps > 1, "skips ahead"), ("index_repeat", steps < 1, "fails to rise")):
        if (places := np.flatnonzero(where)).size:
            row, frame = int(places[0]), int(frames[places[0]])
            at = f"{path}, line {rows['line'][row]}" if "line" in rows.column_names else path
            message = f"{at}: the frame index {fault}, from {frame - steps[row]} to {frame} ({len(places)} in all)."
            files.warn(code, message, max(frame, 0), max(frame, 0) + 1)
    distinct, from_end = np.unique(frames[::-1], return_index=True)
    counts = (len(frames), len(distinct), int(frames.max(initial=-1)) + 1)
    worst = max(counts, key=lambda count: abs(count - clock.frames))
    return FrameRows(rows if (steps == 1).all() else rows.take(len(frames) - 1 - from_end), distinct, worst)


def check_forward(files: LogFiles, path: str, frames: np.ndarray, times_s: np.ndarray, slack_s: float = 0) -> None:
    if (back := np.flatnonzero(np.diff(times_s) < -slack_s)).size:
        step, frame = times_s[back[0]] - times_s[back[0] + 1], max(int(frames[back[0] + 1]), 0)
        message = f"The clock of {path} goes back by {step * 1000:.0f} ms at frame {frame} ({len(back)} in all)."
        files.warn("clock_backward", message, frame, frame + 1)


def check_steady(files: LogFiles, path: str, frames: np.ndarray, times_s: np.ndarray, clock: Clock) -> np.ndarray:
    """Check a per-frame log's timestamps against the video's rate. Returns the frames that follow missing time."""
    frames, times_s = frames[np.isfinite(times_s)], times_s[np.isfinite(times_s)]
    check_forward(files, path, frames, times_s)
    excess_s = np.diff(times_s) - np.diff(frames) / clock.fps
    if finding := uneven_steps(path, frames[1:], excess_s, clock.fps):
        files.findings.append(finding)
    return frames[1:][excess_s > PAUSE_S]
