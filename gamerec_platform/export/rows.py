"""A session's rows at the export's frame rate."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.columns import (
    BUTTON_COLUMNS,
    KEY_COLUMNS,
    MOUSE_COLUMNS,
    flattened,
    gathered,
    masked,
    spanned,
)
from gamerec_platform.schemas import TEXT
from gamerec_platform.schemas.session_tables import POSE_COLUMNS

HELD = ("keys", "buttons")
AT_ANY_TIME = ("keys_down", "keys_up", "buttons_down", "buttons_up", "actions")
PRESSES = (*KEY_COLUMNS, *BUTTON_COLUMNS)


def merge_rows(frames: pa.Table, starts: np.ndarray, ends: np.ndarray) -> pa.Table:
    """One row for each range of frames. A sum or a union with an unknown part is unknown."""
    parts, owners = spanned(starts, ends), np.repeat(np.arange(len(starts)), ends - starts)
    times_s = frames["t_s"].to_numpy()
    columns = {"frame": starts, "t_s": times_s[starts], "duration_s": times_s[ends] - times_s[starts]}
    for name in MOUSE_COLUMNS:
        columns[name] = _finite(np.bincount(owners, frames[name].to_numpy()[parts], len(starts)))
    for name in HELD:
        columns[name] = frames[name].take(ends - 1)
    for name in AT_ANY_TIME:
        lists = frames[name].take(parts)
        places, names = flattened(lists)
        unknown = np.bincount(owners, np.asarray(pc.is_null(lists)), len(starts))
        columns[name] = masked(gathered(len(starts), owners[places], names), unknown == 0)
    for name in POSE_COLUMNS:
        columns[name] = _finite(frames[name].to_numpy()[starts])
    return pa.table(columns)


def renamed(rows: pa.Table, columns: tuple[str, ...], rename: Callable[[str], str | None]) -> pa.Table:
    """With other names in these columns of lists. A name that becomes None is dropped."""
    for column in columns:
        places, names = flattened(rows[column])
        distinct = pc.unique(names)
        new = pa.array(map(rename, distinct.to_pylist()), TEXT).take(pc.index_in(names, distinct))
        lists = masked(gathered(len(rows), places, new), np.asarray(pc.is_valid(rows[column])))
        rows = rows.set_column(rows.column_names.index(column), column, lists)
    return rows


def count_presses(rows: pa.Table) -> int:
    return sum(len(pc.list_flatten(rows[name])) for name in ("keys_down", "buttons_down"))


def _finite(values: np.ndarray) -> pa.Array:
    """Tables that an earlier release stored can hold numbers that would be infinite in 32 bits."""
    return pa.array(values, pa.float64(), mask=~(np.abs(values) < np.finfo(np.float32).max))
