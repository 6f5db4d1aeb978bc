"""A gamepad's buttons and axes as events, from logs of events and from logs with one row a frame."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.input_events import GAMEPAD, events_at, in_order, renamed, state_events
from gamerec_platform.layouts.keys import PAD_AXIS_NAMES, pad_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import USES_GAMEPAD, Field
from gamerec_platform.model.recording import PAD_TYPES, Clock, InputLog, SourceFile
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES, REAL

# No publisher describes a gamepad in its layout, so these names are ours, and can be renamed.
EVENT_TYPES = {"gamepad_down": "pad_down", "gamepad_up": "pad_up", "gamepad_axis": "pad_axis"}
EVENT_FIELDS = (Field("button", "text"), Field("axis", "text"), Field("value", "number"))


def row_fields(prefix: str) -> tuple[Field, ...]:
    return (*(Field(prefix + axis, "number") for axis in PAD_AXES), Field(f"{prefix}buttons", "names"))


def read_again(files: LogFiles, log: SourceFile, rows: pa.Table, fields: Sequence[Field]) -> pa.Table:
    """More fields for these rows of a JSON-lines log. Most logs have no gamepad, and need not pay for looking."""
    more = replace(files, findings=[], empty=[]).jsonl(log, fields)
    return more.take(pc.index_in(rows["line"], more["line"]))


def with_logged_pad(files: LogFiles, log: SourceFile, rows: pa.Table, events: pa.Table) -> pa.Table:
    """`events` has one row for each of `rows`."""
    if not pc.any(pc.is_in(events["type"], pa.array(PAD_TYPES))).as_py():
        return events
    return with_pad_fields(events, read_again(files, log, rows, EVENT_FIELDS))


def with_pad_fields(events: pa.Table, rows: pa.Table) -> pa.Table:
    names = pc.if_else(pc.equal(events["type"], "pad_axis"), rows["axis"], rows["button"])
    return with_pad(events, renamed(names, pad_name), rows["value"])


def with_pad(events: pa.Table, names: pa.Array, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """A trigger that is logged as a button is an axis all the same. An event that says too little stays unread."""
    types = events["type"]
    is_pad, is_axis = pc.is_in(types, pa.array(PAD_TYPES)), pc.is_in(names, pa.array(PAD_AXIS_NAMES))
    says_axis = pc.equal(types, "pad_axis")
    values = pc.if_else(says_axis, values, pc.equal(types, "pad_down").cast(REAL))
    is_read = pc.if_else(says_axis, pc.and_(is_axis, pc.is_valid(values)), pc.is_valid(names))
    ours = {
        "type": pc.if_else(is_read, pc.if_else(is_axis, "pad_axis", types), GAMEPAD),
        "key": names,
        "dx": pc.if_else(is_axis, values, None),
        "dy": pa.nulls(len(events), REAL),
    }
    for name, column in ours.items():
        events = events.set_column(events.column_names.index(name), name, pc.if_else(is_pad, column, events[name]))
    return events


def pad_state_events(
    clock: Clock, frames: np.ndarray, axes: Mapping[str, np.ndarray], held: pa.ChunkedArray | None
) -> Iterator[pa.Table]:
    """An event for each change. An axis keeps its value over a row that lacks one."""
    for axis, values in axes.items():
        known = np.flatnonzero(np.isfinite(values))
        changes = known[np.diff(values[known], prepend=np.nan) != 0]
        name = pa.repeat(axis.upper(), len(changes))
        yield events_at(clock, frames[changes], "pad_axis", key=name, dx=values[changes])
    if held is not None:
        presses = state_events(clock, frames, pad_name, held, device="pad")
        yield with_pad(presses, presses["key"], pa.nulls(len(presses), REAL))


def with_pad_rows(log: InputLog, clock: Clock, frames: np.ndarray, rows: pa.Table, fields: Sequence[Field]) -> InputLog:
    """`fields` are `row_fields`. If the log has none of them, any other field that is named after a pad is unread."""
    *axes, held = (
        rows[field.name] if field.name in rows.column_names and rows[field.name].null_count < len(rows) else None
        for field in fields
    )
    values = {axis: column.to_numpy() for axis, column in zip(PAD_AXES, axes, strict=True) if column is not None}
    if not values:
        in_use = frames[np.asarray(rows[USES_GAMEPAD.name].fill_null(False))]
        return replace(log, events=in_order(log.events, events_at(clock, in_use, GAMEPAD)))
    events = in_order(log.events, *pad_state_events(clock, frames, values, held))
    return replace(log, events=events, pad_columns=(*values, *PAD_PRESSES * (held is not None)))
