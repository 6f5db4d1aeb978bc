"""Operations on columns that have one value a frame, and what counts as an uneven clock."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES, POSE_COLUMNS, TEXT

KEY_COLUMNS = ("keys", "keys_down", "keys_up")
BUTTON_COLUMNS = ("buttons", "buttons_down", "buttons_up")
MOUSE_COLUMNS = ("mouse_dx", "mouse_dy", "scroll")
PAD_COLUMNS = (*PAD_AXES, *PAD_PRESSES)
INPUT_COLUMNS = (*KEY_COLUMNS, *BUTTON_COLUMNS, *MOUSE_COLUMNS, *PAD_COLUMNS, "actions")
STREAM_COLUMNS = {"pose": (*POSE_COLUMNS, "focal_scale"), "input": (*INPUT_COLUMNS, "is_unfocused")}
UNTRUSTED_INPUT = "input_is_untrusted"  # a flag of the audit's, for the frames whose input becomes null
MISALIGNED_SPANS = "misaligned"  # a fact of the audit's, where there are any
DAMAGED_SPANS = "damaged"  # likewise; they lie within the misaligned ones
PROOF = "proof"  # Another fact: a digest of which frames are proved, if any are.
TELEPORT_FACTOR, TELEPORT_PERCENTILE = 20, 95
DEAD_ZONE = 0.25  # a stick or a trigger counts as pushed beyond this, as in XInput
PUSHES = (
    {  # the names by which a pushed stick or trigger is bound to an action
        f"{stick}_{way}".upper(): (f"{stick}_{axis}", sign)
        for stick in ("left_stick", "right_stick")
        for way, axis, sign in (("left", "x", -1), ("right", "x", 1), ("down", "y", -1), ("up", "y", 1))
    }
    | {trigger.upper(): (trigger, 1) for trigger in PAD_AXES[4:]}
)


def name_lists(frames: int, rows: np.ndarray, codes: np.ndarray, names: Sequence[str]) -> pa.ListArray:
    """For each frame, the distinct names that `rows` and `codes` pair it with, in the order of `names`."""
    inside = (rows >= 0) & (rows < frames)
    width = max(len(names), 1)
    pairs = np.sort(rows[inside].astype(np.int64) * width + codes[inside], kind="stable")  # they come in sorted runs
    rows, codes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], width)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=frames))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(names, TEXT).take(codes))


def gathered(frames: int, rows: np.ndarray, names: pa.Array | pa.ChunkedArray) -> pa.ListArray:
    """For each frame, the sorted, distinct `names` whose row it is."""
    distinct = sorted(pc.unique(names).drop_null().to_pylist())
    codes = pc.index_in(names, pa.array(distinct, TEXT)).fill_null(-1).to_numpy()
    return name_lists(frames, rows[codes >= 0], codes[codes >= 0], distinct)


def pushes(rows: pa.Table) -> pa.ListArray:
    """For each frame, the names in PUSHES that hold."""
    beyond = np.column_stack([sign * rows[axis].to_numpy() > DEAD_ZONE for axis, sign in PUSHES.values()])
    frames, names = np.nonzero(beyond)
    return name_lists(len(rows), frames, names, list(PUSHES))


def flattened(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array | pa.ChunkedArray]:
    """The row of each name, and the names."""
    return pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists)


def masked(column: pa.Array | pa.ChunkedArray, known: np.ndarray) -> pa.Array | pa.ChunkedArray:
    return column if known.all() else column.take(pa.array(np.arange(len(known)), mask=~known))


def only_in(rows: pa.Table, columns: Sequence[str], known: np.ndarray) -> pa.Table:
    """With these columns null in all other rows."""
    for name in columns:
        rows = rows.set_column(rows.column_names.index(name), name, masked(rows[name], known))
    return rows


def without_typing(frames: pa.Table) -> pa.Table:
    """For summaries of play. A typed key is no action, and even a count of it tells of the text."""
    return only_in(frames, (*KEY_COLUMNS, "actions"), ~np.asarray(frames["is_typing"].fill_null(False)))


def column(table: pa.Table, name: str, frames: int) -> np.ndarray:
    """A column as exactly `frames` floats, NaN where it is null, not finite, too short or absent."""
    values = np.full(frames, np.nan)
    if name in table.column_names:
        found = table[name][:frames].cast(pa.float64()).to_numpy()
        values[: len(found)] = np.where(np.isfinite(found), found, np.nan)
    return values


def moving_mean(values: np.ndarray, length: float) -> np.ndarray:
    totals, places, reach = np.append(0, np.cumsum(values)), np.arange(len(values)), int(length / 2)
    starts, ends = (places - reach).clip(0), (places + reach + 1).clip(max=len(values))
    return ((totals[ends] - totals[starts]) / (ends - starts)).round(9)


def teleports(positions: np.ndarray) -> np.ndarray:
    """Which of the n − 1 steps between n positions are jumps. A step to or from a missing (NaN) position is not."""
    distances = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    moved = distances[distances > 0]
    if not len(moved):
        return np.zeros(len(distances), bool)
    return distances > TELEPORT_FACTOR * np.percentile(moved, TELEPORT_PERCENTILE)


def cuts(frames: pa.Table) -> np.ndarray:
    """The frames that follow a pause or a teleport."""
    positions = np.column_stack([column(frames, name, len(frames)) for name in POSE_COLUMNS[:3]])
    return np.asarray(frames["follows_pause"].fill_null(False)) | np.append(False, teleports(positions))[: len(frames)]


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and the end (exclusive) of each run of true values, one run a row."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def spanned(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every frame of these ranges."""
    lengths = np.maximum(ends - starts, 0)
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def flags_in(frames: int, spans: Sequence[tuple[int, int]] | np.ndarray) -> np.ndarray:
    """A flag for each frame, set inside these ranges."""
    flags = np.zeros(frames, bool)
    flags[spanned(*np.array(spans, int).reshape(-1, 2).clip(0, frames).T)] = True
    return flags


def sums_in(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    return np.diff(np.append(0, np.cumsum(values))[spans])[:, 0]


def shifted(values: np.ndarray, lags: np.ndarray | float) -> np.ndarray:
    """Move row k + L to k, for each one's lag L. NaN beyond the ends, and for a lag of NaN."""
    source = np.arange(len(values)) + lags
    known = (source >= 0) & (source < len(values))
    return np.where(known, values[np.where(known, source, 0).astype(int)].T, np.nan).T


def largest_around(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest of the `reach` values on either side of each."""
    ahead = sliding_window_view(np.pad(values, reach), reach).max(axis=1)  # over [k − reach, k)
    return np.maximum(ahead[: len(values)], ahead[reach + 1 :][: len(values)])


def logged_poses(rows: pa.Table, frames: int) -> np.ndarray:
    """(frames, 6). An angle that a game never logs, such as roll, is fixed."""
    poses = np.column_stack([column(rows, name, frames) for name in POSE_COLUMNS])
    poses[:, 4:][:, np.isnan(poses[:, 4:]).all(axis=0)] = 0 * poses[:, 3:4]
    return poses


def pose_steps(poses: np.ndarray) -> np.ndarray:
    """The change of x, y, z, yaw and pitch from each frame to the next, (5, frames)."""
    steps = np.diff(poses.T[:5], axis=1, append=np.nan)
    steps[3:] = (steps[3:] + 180) % 360 - 180
    return steps


PAUSE_S = 0.25  # This is more missing time than a few dropped frames explain.
DECLARED_ZOOM = 1.1  # A frame whose declared focal length differs by this factor is known to be zoomed.


def uneven_steps(path: str, frames: np.ndarray, excess_s: np.ndarray, fps: float) -> Finding | None:
    """`excess_s` is how much longer than promised the step to each of `frames` took."""
    uneven = np.flatnonzero(np.abs(excess_s) > 0.5 / fps)
    if not uneven.size:
        return None
    first, last = max(int(frames[uneven[0]]), 0), max(int(frames[uneven[-1]]), 0)
    message = (
        f"{path} should run at a constant {fps:.6g} fps, and {len(uneven)} of its timestamps do not: the step to "
        f"frame {first} is {(excess_s[uneven[0]] + 1 / fps) * 1000:.0f} ms, not {1000 / fps:.0f} ms."
    )
    return Finding("warning", Code.UNEVEN_TIMESTAMPS, message, first, last + 1)


def renamed(rows: pa.Table, columns: tuple[str, ...], rename: Callable[[str], str | None]) -> pa.Table:
    """With other names in these columns of lists. A name that becomes None is dropped."""
    for column in columns:
        places, names = flattened(rows[column])
        distinct = pc.unique(names)
        new = pa.array(map(rename, distinct.to_pylist()), pa.string()).take(pc.index_in(names, distinct))
        lists = masked(gathered(len(rows), places, new), np.asarray(pc.is_valid(rows[column])))
        rows = rows.set_column(rows.column_names.index(column), column, lists)
    return rows


def declared_zooms(rows: pa.Table) -> np.ndarray:
    """Flag the frames for which the files declare another focal length than the session's."""
    return np.abs(np.log(rows["focal_scale"].to_numpy())) > np.log(DECLARED_ZOOM)
