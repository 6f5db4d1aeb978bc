"""The one binning of input that every layout shares."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.keys import BUTTONS, is_known, is_unplaced
from gamerec_platform.model.columns import BUTTON_COLUMNS, KEY_COLUMNS, flattened, gathered, masked, name_lists, spanned
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, Device, InputLog
from gamerec_platform.model.schemas import INT, PAD_AXES, PAD_PRESSES, REAL, TEXT
from gamerec_platform.model.wording import counted

Columns = dict[str, pa.Array | pa.ChunkedArray]


@dataclass(frozen=True)
class Presses:
    held: pa.ListArray  # at the end of each frame's interval
    down: pa.ListArray
    up: pa.ListArray
    repeats: np.ndarray  # the events that are auto-repeat


def bin_presses(events: pa.Table, device: str, frames: int) -> Presses:
    """`device` is `key`, `button` or `pad`."""
    places = np.flatnonzero(pc.is_in(events["type"], pa.array([f"{device}_down", f"{device}_up", "focus_lost"])))
    own = events.select(["frame", "type", "key", "repeat"]).take(places)
    names = sorted(pc.unique(own["key"]).drop_null().to_pylist())
    codes = pc.index_in(own["key"], pa.array(names, TEXT)).fill_null(-1).to_numpy()
    is_loss, is_down = (np.asarray(pc.equal(own["type"], kind)) for kind in ("focus_lost", f"{device}_down"))

    # Each key's own history, one after another, with every loss of focus as a release in all of them.
    named, losses = np.flatnonzero((codes >= 0) & ~is_loss), np.flatnonzero(is_loss)
    rows = np.concatenate([named, np.tile(losses, len(names))])
    keys = np.concatenate([codes[named], np.repeat(np.arange(len(names)), len(losses))])
    order = np.lexsort((rows, keys))
    rows, keys = rows[order], keys[order]
    frame, down, marked = own["frame"].to_numpy()[rows], is_down[rows], np.asarray(own["repeat"].fill_null(False))[rows]
    is_first, is_last = np.diff(keys, prepend=-1) != 0, np.diff(keys, append=-1) != 0
    was_down = np.roll(down, 1) & ~is_first

    # A key that comes in already repeating is held, though nobody pressed it here.
    pressed, released = down & ~was_down & ~marked, was_down & ~down
    starts, ends = (
        np.clip(frame, 0, frames)[down],
        np.clip(np.where(is_last, frames, np.roll(frame, -1)), 0, frames)[down],
    )
    return Presses(
        held=name_lists(frames, spanned(starts, ends), np.repeat(keys[down], np.maximum(ends - starts, 0)), names),
        down=name_lists(frames, frame[pressed], keys[pressed], names),
        up=name_lists(frames, frame[released], keys[released], names),
        repeats=places[rows[down & ~pressed]],
    )


def mean_of_axis(events: pa.Table, axis: str, clock: Clock) -> np.ndarray:
    """Over each frame's interval. An axis rests at 0 until its first event, and keeps each value until the next."""
    own = events.filter(pc.and_(pc.equal(events["type"], "pad_axis"), pc.equal(events["key"], axis.upper())))
    frame, values = own["frame"].to_numpy(), np.append(0, own["dx"].to_numpy())
    inside = (frame >= 0) & (frame < clock.frames)
    frame_in, lengths_s = frame[inside], np.diff(clock.edges_s).clip(1e-9)
    left = ((clock.edges_s[frame_in + 1] - own["t_s"].to_numpy()[inside]) / lengths_s[frame_in]).clip(0, 1)
    at_start = values[np.searchsorted(frame, np.arange(clock.frames))]
    return (at_start + np.bincount(frame_in, np.diff(values)[inside] * left, clock.frames)).round(9) + 0.0


def bin_input(log: InputLog, clock: Clock) -> tuple[Columns, PackedTable]:
    """The per-frame columns; and the events, with auto-repeat marked and no frame for those outside the video."""
    events, frames = log.events, clock.frames

    def where_known(device: Device, column: pa.Array) -> pa.Array:
        return masked(column, log.known[device]) if device in log.known else column

    def summed(kind: str, axis: str) -> pa.Array:
        sums = np.zeros(frames)
        for part in events.select(["frame", axis]).filter(events.is_in("type", [kind])).parts():
            frame = part["frame"].to_numpy()
            inside = (frame >= 0) & (frame < frames)
            np.add.at(sums, frame[inside], np.nan_to_num(part[axis].to_numpy()[inside]))
        return pa.array(sums, REAL)

    def on_frames(frame: pa.Array) -> pa.Array:
        return pc.if_else(pc.and_(pc.greater_equal(frame, 0), pc.less(frame, frames)), frame, None).cast(INT)

    # Most events are moves, so the others are set apart once.
    places = np.flatnonzero(~events.is_in("type", ["mouse_move"]))
    others = events.rows(places)
    keys, buttons = bin_presses(others, "key", frames), bin_presses(others, "button", frames)
    columns = {
        **{
            name: where_known("keys", lists)
            for name, lists in zip(KEY_COLUMNS, (keys.held, keys.down, keys.up), strict=True)
        },
        **{
            name: where_known("buttons", lists)
            for name, lists in zip(BUTTON_COLUMNS, (buttons.held, buttons.down, buttons.up), strict=True)
        },
        "mouse_dx": where_known("motion", summed("mouse_move", "dx")),
        "mouse_dy": where_known("motion", summed("mouse_move", "dy")),
        "scroll": where_known("scroll", summed("scroll", "dy")),
        "is_unfocused": pa.array(_unfocused(others, frames)),
    }
    if log.has_pad:
        pad = bin_presses(others, "pad", frames)
        own = dict(zip(PAD_PRESSES, (pad.held, pad.down, pad.up), strict=True))
        own |= {axis: pa.array(mean_of_axis(others, axis, clock)) for axis in PAD_AXES}
        columns |= {name: where_known("pad", own[name]) for name in log.pad_columns}
    if log.actions is not None:
        rows, names = flattened(log.actions["actions"])
        columns["actions"] = where_known("keys", gathered(frames, log.actions["frame"].to_numpy()[rows], names))
    repeat = np.zeros(len(events), bool)
    repeat[places[np.concatenate([keys.repeats, buttons.repeats])]] = True
    return columns, events.with_derived("frame", "frame", on_frames).with_column("repeat", repeat)


def _unfocused(events: pa.Table, frames: int) -> np.ndarray:
    changes = events.select(["frame", "type"]).filter(pc.starts_with(events["type"], "focus_"))
    frame, is_loss = changes["frame"].to_numpy(), np.asarray(pc.equal(changes["type"], "focus_lost"))
    until = np.append(frame[1:] + 1, frames)[: len(frame)]
    unfocused = np.zeros(frames, bool)
    unfocused[spanned(np.clip(frame[is_loss], 0, frames), np.clip(until[is_loss], 0, frames))] = True
    return unfocused


def unknown_keys(events: PackedTable) -> Iterator[Finding]:
    named = events.select(["type", "key"]).filter(events.flags("key", pc.is_valid)).unpacked()
    used = named.group_by(["type", "key"], use_threads=False).aggregate([])
    pairs = zip(used["key"].to_pylist(), pc.starts_with(used["type"], "button").to_pylist(), strict=True)
    if unknown := sorted({name for name, is_button in pairs if not (name in BUTTONS if is_button else is_known(name))}):
        listed = ", ".join(repr(name[:30]) for name in unknown[:12])
        message = f"These key names are not in the vocabulary, and stay as they are: {listed}."
        if any(map(is_unplaced, unknown)):
            message += " While a character of unknown place is held, exports mask the keys that it may be."
        yield Finding("warning", Code.UNKNOWN_KEY, message)


def compare_with_supplier(columns: Columns, theirs: pa.Table) -> Iterator[Finding]:
    """Where the supplier's own per-frame table differs from what its raw events add up to."""
    frames, count = theirs["frame"].to_numpy(), len(columns["keys"])
    faults = []
    if theirs["keys"].null_count < len(theirs):
        rows, names = flattened(theirs["keys"])
        their_keys = gathered(count, frames[rows], pc.if_else(pc.is_in(names, pa.array(BUTTONS)), None, names))
        differ = pc.not_equal(pc.binary_join(their_keys, " "), pc.binary_join(columns["keys"], " ")).fill_null(False)
        faults.append((np.asarray(differ)[frames], "held keys"))
    gaps = [
        np.abs(theirs[axis].to_numpy() - np.asarray(columns[axis])[frames]) > 0 for axis in ("mouse_dx", "mouse_dy")
    ]
    for differ, what in (*faults, (gaps[0] | gaps[1], "mouse counts")):
        if (wrong := frames[differ]).size:
            message = (
                f"The supplier's frame table has other {what} than its events on {counted(len(wrong), 'frame')}. "
                "Ours follow the events."
            )
            yield Finding("warning", Code.SUPPLIER_TABLE_DIFFERS, message, int(wrong[0]), int(wrong[-1]) + 1)
