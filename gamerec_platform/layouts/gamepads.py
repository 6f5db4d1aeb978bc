"""A gamepad's buttons and axes as events, from logs of events and from logs with one row a frame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.input_events import GAMEPAD, Namer, events_at, in_order, renamed, state_events
from gamerec_platform.layouts.keys import PAD_AXIS_NAMES, PAD_BUTTONS, pad_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import USES_GAMEPAD, Field
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import PAD_TYPES, Clock, InputLog, SourceFile
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES, REAL

# No publisher describes a gamepad in its layout, so these names are ours, and can be renamed.
EVENT_TYPES = {"gamepad_down": "pad_down", "gamepad_up": "pad_up", "gamepad_axis": "pad_axis"}
EVENT_FIELDS = (Field("button", "text"), Field("axis", "text"), Field("value", "number"))


_SDL_DOWNWARD = re.compile(r"(sdl_\w+_axis_)?(left|right)y")  # Unreal's Gamepad_LeftY is positive upward.
_GILRS_BUMPERS = {"lefttrigger": "LB", "righttrigger": "RB"}
_GILRS_BUTTONS = re.compile(
    r"south|east|north|west|c|z|select|start|mode|unknown|dpad[a-z]+|(left|right)(thumb|trigger2?)"
)


def pad_namer(buttons: pa.Array | pa.ChunkedArray, axes: pa.Array | pa.ChunkedArray | None = None) -> Namer:
    """Return the namer for a log with these spellings. An axis that is positive downward gets a leading minus.

    gilrs calls a bumper LeftTrigger, and the trigger LeftTrigger2. Only a log's other names show that it is gilrs's.
    """
    pressed, moved = (
        {name.strip().lower() for name in pc.unique(names).drop_null().to_pylist()} if names else set()
        for names in (buttons, axes)
    )
    is_gilrs = bool(pressed & {*_GILRS_BUMPERS}) and all(map(_GILRS_BUTTONS.fullmatch, pressed))
    bumpers = _GILRS_BUMPERS if is_gilrs or any(name.endswith("trigger2") for name in pressed | moved) else {}

    def name(spelling: str) -> str:
        plain = spelling.strip().lower()
        return bumpers.get(plain) or ("-" if _SDL_DOWNWARD.fullmatch(plain) else "") + pad_name(spelling)

    return name


def row_fields(prefix: str) -> tuple[Field, ...]:
    return (*(Field(prefix + axis, "number") for axis in PAD_AXES), Field(f"{prefix}buttons", "names"))


def read_again(files: LogFiles, log: SourceFile, lines: pa.ChunkedArray, fields: Sequence[Field]) -> pa.Table:
    """More fields for these lines of a JSON-lines log. Most logs have no gamepad, and need not pay for looking."""
    more = replace(files, findings=[], empty=[]).packed_jsonl(log, fields)
    return more.rows(np.searchsorted(more.numbers("line"), lines.to_numpy()))


def with_logged_pad(files: LogFiles, log: SourceFile, rows: PackedTable, events: PackedTable) -> PackedTable:
    """`events` has one row for each of `rows`."""
    if not (places := np.flatnonzero(events.is_in("type", PAD_TYPES))).size:
        return events
    more = read_again(files, log, rows.select(["line"]).rows(places)["line"], EVENT_FIELDS)
    return events.with_rows(places, with_pad_fields(events.rows(places), more))


def with_pad_fields(events: pa.Table, rows: pa.Table) -> pa.Table:
    is_press = pc.is_in(events["type"], pa.array(["pad_down", "pad_up"]))
    name = pad_namer(rows["button"].filter(is_press), rows["axis"])
    return with_pad(events, renamed(pc.if_else(is_press, rows["button"], rows["axis"]), name), rows["value"])


def with_pad(events: pa.Table, names: pa.Array, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """An axis may be logged as a button, and a button as a value. An event that says too little stays unread."""
    values, names = pc.if_else(pc.starts_with(names, "-"), pc.negate(values), values), pc.ascii_ltrim(names, "-")
    is_pad, says_axis = pc.is_in(events["type"], pa.array(PAD_TYPES)), pc.equal(events["type"], "pad_axis")
    is_axis, is_button = (pc.is_in(names, pa.array(known)) for known in (PAD_AXIS_NAMES, PAD_BUTTONS))
    values = pc.if_else(says_axis, values, pc.equal(events["type"], "pad_down").cast(REAL))
    for trigger in ("LEFT_TRIGGER", "RIGHT_TRIGGER"):  # Where a trigger has values, its press says nothing new.
        own = pc.equal(names, trigger).fill_null(False)
        latest = pc.fill_null_forward(pc.if_else(pc.and_(own, says_axis), values, None))
        if latest.null_count < len(latest):
            values = pc.if_else(pc.and_(own, pc.equal(events["type"], "pad_down")), latest.fill_null(0), values)
    is_read = pc.if_else(says_axis, pc.and_(pc.or_(is_axis, is_button), pc.is_valid(values)), pc.is_valid(names))
    types = pc.if_else(pc.greater(values, 0.5), "pad_down", "pad_up")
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
        presses = state_events(clock, frames, pad_namer(pc.list_flatten(held)), held, device="pad")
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
