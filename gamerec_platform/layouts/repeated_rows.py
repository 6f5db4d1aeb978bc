"""Tell the rows that a logger wrote twice from true rows that are alike."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.columns import runs, spanned
from gamerec_platform.findings import Code
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect

ENOUGH_TICKS = 20  # the fewest different times that can show a pattern
CHANCE_SHARE = 0.01  # of the copies: a clock on which more rows that differ share a time is merely coarse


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
