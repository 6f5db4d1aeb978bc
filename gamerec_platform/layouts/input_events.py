"""Raw input events in one vocabulary, from logs of events and from logs of per-frame state."""

import re
from collections.abc import Callable, Container, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.keys import BUTTONS, is_unplaced
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.model.columns import flattened
from gamerec_platform.model.findings import Code
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, Device, InputLog
from gamerec_platform.model.schemas import BIG, FLAG, REAL, TEXT, conform, schema

EVENTS = schema(frame=BIG, t_s=REAL, type=TEXT, key=TEXT, dx=REAL, dy=REAL, repeat=FLAG)
Namer = Callable[[str], str]
GAMEPAD, UNKNOWN = "gamepad", "unknown"  # the types of events that are logged and not read
GAMEPAD_TYPES = re.compile(r"(?<!key)(?<!num)pad|joy|stick|axis|trigger|controller|xinput", re.IGNORECASE)


def renamed(names: pa.ChunkedArray | pa.Array, name: Callable[[str], str | None]) -> pa.Array:
    """`name` runs once for each distinct value. An empty name is none."""
    distinct = pc.unique(names.drop_null())
    return pa.array([name(value) or None for value in distinct.to_pylist()], TEXT).take(pc.index_in(names, distinct))


def renamed_lists(lists: pa.ChunkedArray, name: Namer) -> pa.ListArray:
    whole = lists.combine_chunks()
    offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(whole).fill_null(0))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, renamed(pc.list_flatten(whole), name), mask=whole.is_null())


def uses_unplaced(*columns: pa.ChunkedArray, but: Container[str] = ()) -> np.ndarray:
    """Flag the rows in which these lists of keys hold one whose place on the keyboard is not known."""
    flags = np.zeros(len(columns[0]), bool)
    for rows, names in map(flattened, columns):
        unplaced = [name for name in pc.unique(names).to_pylist() if is_unplaced(name) and name not in but]
        flags[rows[np.asarray(pc.is_in(names, pa.array(unplaced, TEXT)))]] = True
    return flags


def with_our_types(files: LogFiles, path: str, rows: PackedTable, types: Mapping[str, str]) -> PackedTable:
    """Add the column `kind`. It is GAMEPAD or UNKNOWN for a type that the layout does not have, with a warning."""

    def ours(spelled: str) -> str:
        return types.get(spelled.strip().lower()) or (GAMEPAD if GAMEPAD_TYPES.search(spelled) else UNKNOWN)

    rows = rows.with_derived("kind", "type", lambda spelled: renamed(spelled, ours))
    if len(strange := rows.select(["type"]).filter(rows.is_in("kind", [GAMEPAD, UNKNOWN]))):
        message = (
            f"{path} has types that are not read: {', '.join(map(repr, strange.distinct('type')[:8].to_pylist()))}. "
            f"Its {len(strange)} events of these types are left out. The known ones are {', '.join(types)}."
        )
        files.warn(Code.UNKNOWN_EVENT_TYPE, message)
    return rows


def trusted_until(log: InputLog, jump: int | None, clock: Clock) -> InputLog:
    """Events that are placed by a clock cannot be placed from the frame that it jumps back to."""
    return log if jump is None else log.unknown_in(np.arange(clock.frames) >= jump)


def events_table(**columns: object) -> pa.Table:
    """Events without a type are dropped, and a press is a key's or a button's as its name says."""
    events = conform(EVENTS, columns)
    is_button = pc.is_in(events["key"], pa.array(BUTTONS))
    types = events["type"]
    if pc.any(pc.starts_with(types.filter(is_button), "key_")).as_py():
        types = pc.if_else(is_button, pc.replace_substring(types, "key_", "button_"), types)
    events = events.set_column(EVENTS.get_field_index("type"), "type", types)
    return events.filter(pc.is_valid(types)) if types.null_count else events


def in_order(*parts: pa.Table | PackedTable) -> PackedTable:
    """Events of one moment keep the order that they were logged in."""
    return PackedTable.joined(parts).sorted_by("frame", "t_s")


def state_events(
    clock: Clock,
    frames: np.ndarray,
    name: Namer,
    held: pa.ChunkedArray,
    pressed: pa.ChunkedArray | None = None,
    released: pa.ChunkedArray | None = None,
    device: str = "key",
) -> pa.Table:
    """The presses and releases that lead from each row's state to the next one's.

    A name that a row lists as pressed went down and up within it if it is released there too, or not held at its end.
    """
    given = (pa.nulls(0, held.type) if lists is None else lists for lists in (held, pressed, released))
    flat = [(pc.list_parent_indices(lists), renamed(pc.list_flatten(lists), name)) for lists in given]
    names = sorted({spelled for _, column in flat for spelled in pc.unique(column).to_pylist() if spelled})

    def matrix(rows: pa.Array, column: pa.Array) -> np.ndarray:
        marks = np.zeros((len(frames), len(names) + 1), bool)
        marks[rows.to_numpy(), pc.index_in(column, pa.array(names, TEXT)).fill_null(len(names)).to_numpy()] = True
        return marks[:, :-1]

    now, went_down, went_up = (matrix(*pair) for pair in flat)
    before = np.roll(now, 1, axis=0)
    before[:1] = False
    both = went_down & (went_up | ~now)
    tapped = both & ~(before & now)
    steps = [
        ("up", before & (both | ~now)),
        ("down", tapped),
        ("up", tapped),
        ("down", now & (both | ~before)),
    ]
    parts = []
    for edge, happens in steps:
        rows, keys = np.nonzero(happens)
        parts.append(events_at(clock, frames[rows], f"{device}_{edge}", key=pa.array(names, TEXT).take(keys)))
    return pa.concat_tables(parts)


def motion_events(clock: Clock, frames: np.ndarray, kind: str, dx: np.ndarray | None, dy: np.ndarray) -> pa.Table:
    """One event for each row in which the mouse, or its wheel, moved."""
    counts = np.nan_to_num(np.column_stack([np.zeros(len(dy)) if dx is None else dx, dy]))
    rows = np.flatnonzero(counts.any(axis=1))
    return events_at(clock, frames[rows], kind, dx=counts[rows, 0], dy=counts[rows, 1])


def events_at(clock: Clock, frames: np.ndarray, kind: str, **columns: object) -> pa.Table:
    return events_table(frame=frames, t_s=clock.time_of(frames), type=pa.repeat(kind, len(frames)), **columns)


def covering(clock: Clock, frames: np.ndarray) -> np.ndarray:
    covered = np.zeros(clock.frames, bool)
    covered[frames[(frames >= 0) & (frames < clock.frames)]] = True
    return covered


def known_from_rows(clock: Clock, frames: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> dict[Device, np.ndarray]:
    """What a log with one row a frame and no wheel covers."""
    return {
        "keys": covering(clock, frames),
        "buttons": covering(clock, frames),
        "motion": covering(clock, frames[np.isfinite(dx + dy)]),
        "scroll": np.zeros(clock.frames, bool),
        "pad": covering(clock, frames),
    }
