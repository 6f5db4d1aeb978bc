"""A mapping's input logs as events, whether their rows are states or events."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.gamepads import pad_namer, pad_state_events, with_pad
from gamerec_platform.layouts.input_events import (
    UNKNOWN,
    Namer,
    covering,
    events_table,
    in_order,
    motion_events,
    renamed,
    renamed_lists,
    state_events,
    with_our_types,
)
from gamerec_platform.layouts.keys import (
    BUTTONS,
    PAD_BUTTONS,
    button_name,
    is_known,
    key_name,
    pad_name,
    virtual_key_name,
)
from gamerec_platform.layouts.log_files import check_few_names
from gamerec_platform.layouts.mapped.rows import Fields, Rows
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.model.columns import flags_in, name_lists
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import EventType, Input, Reference
from gamerec_platform.model.memory import make_room
from gamerec_platform.model.packed import PackedTable, in_slices
from gamerec_platform.model.recording import DEVICES, Clock, Device, InputLog
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES, REAL

PAIRS = {"left_stick": PAD_AXES[:2], "right_stick": PAD_AXES[2:4], "triggers": PAD_AXES[4:]}
LISTS: dict[str, Device] = {"keys": "keys", "buttons": "buttons", "pad_buttons": "pad"}
BY_TYPE: dict[str, Device] = {"key": "keys", "button": "buttons", "mouse": "motion", "scroll": "scroll", "pad": "pad"}
FOCUS = {"focus_down": "focus_gained", "focus_up": "focus_lost"}
AS_FAST = 0.75  # frames between two rows, from which each row is a frame's own
LATE_STEPS = 3  # a log that is polled says nothing of the time after this many rows are overdue


def read_input(session: Session) -> InputLog | None:
    sections = {key: each for key, each in session.mapping.sections.items() if isinstance(each, Input)}
    logs = [log for key, section in sections.items() if (log := _Reader(session, key, section).read())]
    if not logs:
        return None
    known = {device: np.any([log.known[device] for log in logs], axis=0) for device in DEVICES}
    columns = tuple(dict.fromkeys(name for log in logs for name in log.pad_columns))
    return InputLog(in_order(*(log.events for log in logs)), known, pad_columns=columns)


class _Reader:
    def __init__(self, session: Session, key: str, section: Input) -> None:
        self.session, self.key, self.section, self.clock = session, key, section, session.clock
        self.names = {spelled.strip().lower(): name for spelled, name in section.names.items()}
        self.are_events = bool(section.type or section.key)
        self.logged: dict[Device, np.ndarray] = {}  # the rows that speak of each device
        self.pad_columns: list[str] = []

    def read(self) -> InputLog | None:
        if not (rows := self.session.rows(self.section, self._fields(not self.are_events), self.are_events)):
            return None
        make_room(rows.times_s.nbytes)
        clock = self.clock
        step_s = float(np.median(np.diff(rows.times_s), overwrite_input=True)) if len(rows) > 1 else np.inf
        is_polled = (
            not self.are_events
            and len(rows) > 1
            and np.quantile(np.diff(rows.times_s), 0.9, overwrite_input=True) <= 2 * step_s
        )
        if rows.is_timed and is_polled and step_s * clock.fps > AS_FAST:
            frames = clock.frame_at(rows.times_s + 0.5 / clock.fps)  # a rounded time must not fall a frame short
            rows = replace(rows, frames=frames, times_s=clock.time_of(frames))
        parts = [self._events(rows)] if self.are_events else []
        parts += self._states(rows)

        def covered(own: np.ndarray) -> np.ndarray:
            if self.are_events or (rows.is_timed and not is_polled):
                return np.full(clock.frames, own.any())
            if not rows.is_timed:
                return covering(clock, rows.frames[own])
            flags = np.zeros(clock.frames, bool)
            for part in in_slices(len(rows)):
                ends = clock.frame_at(rows.times_s[part][own[part]] + LATE_STEPS * step_s) + 1
                flags |= flags_in(clock.frames, np.column_stack([rows.frames[part][own[part]], ends]))
            return flags

        trusted = np.arange(clock.frames) < (clock.frames if rows.jump is None else rows.jump)
        known = {device: trusted & covered(self.logged.get(device, np.zeros(len(rows), bool))) for device in DEVICES}
        return InputLog(in_order(*parts), known, pad_columns=tuple(self.pad_columns))

    def _fields(self, is_needed: bool) -> Fields:
        """A session need not have events of every type, and so need not have their fields."""
        section, fields = self.section, Fields(self.key)
        fields.add("type", section.type, "text")
        fields.add("key", section.key, "text", is_needed)
        fields.add("value", section.value, "numbers", is_needed)
        words = {Reference.of(text).name.lower() for text in section.key}
        for name in LISTS:
            fields.add(name, getattr(section, name), "names", is_needed)
        for name, given in section.held.items():
            fields.add(f"held.{name}", given, "numbers", is_needed)
        for name, given in ((name, getattr(section, name)) for name in ("mouse", *PAIRS)):
            is_mixed = len(given) == 1 or any(Reference.of(text).name.lower() in words for text in given)
            fields.add(name, given, "numbers" if is_mixed else "number", is_needed)
        fields.add("scroll", section.scroll, "numbers" if words else "number", is_needed)
        return fields

    def _namer(self, usual: Namer) -> Namer:
        is_pad = usual not in (key_name, button_name)
        is_coded = self.section.virtual_keys and not is_pad

        def name(spelled: str) -> str:
            if (given := self.names.get(spelled.strip().lower().removesuffix(".0"))) is None:
                return (virtual_key_name if is_coded else usual)(spelled)
            if is_pad:  # A leading minus inverts an axis.
                return ("-" if given.startswith("-") else "") + pad_name(given.lstrip("-") or given)
            return (key_name if is_coded else usual)(given.lstrip("-") or given)

        return name

    def _note(self, device: Device, rows: np.ndarray) -> None:
        self.logged[device] = self.logged.get(device, False) | rows

    def _states(self, rows: Rows) -> Iterator[PackedTable]:
        section = self.section
        if section.held or any(getattr(section, name) for name in LISTS):
            yield from (_on_frames(events, rows) for events in self._held(rows))
        if section.mouse and not section.type:
            yield self._motion(rows, "mouse", "mouse_move", "motion")
        if section.scroll and not section.type:
            yield self._motion(rows, "scroll", "scroll", "scroll")
        for name, axes in ((name, axes) for name, axes in PAIRS.items() if getattr(section, name)):
            values = rows.numbers(name, 2) / (section.trigger_range if name == "triggers" else section.stick_range)
            by_axis = dict(zip(axes, values.T, strict=True))
            changes = pad_state_events(self._own_clock(rows), np.arange(len(rows)), by_axis, None)
            yield from (_on_frames(events, rows) for events in changes)
            self._note("pad", np.isfinite(values).all(axis=1))
            self.pad_columns += axes

    def _own_clock(self, rows: Rows) -> Clock:
        """Return a clock that has a frame for each row."""
        return Clock(np.append(rows.times_s, np.inf), self.clock.fps)

    def _motion(self, rows: Rows, name: str, kind: str, device: Device) -> PackedTable:
        events, said = [], []
        for part in rows.parts():
            counts = part.numbers(name, 2 if device == "motion" else 1)
            dx = counts[:, 0] if device == "motion" else None
            moves = motion_events(self._own_clock(part), np.arange(len(part)), kind, dx, counts[:, -1])
            events.append(_on_frames(moves, part))
            said.append(np.isfinite(counts.sum(axis=1)))
        self._note(device, np.concatenate(said))
        return PackedTable.joined(events)

    def _held(self, rows: Rows) -> Iterator[pa.Table]:
        section, own, places = self.section, self._own_clock(rows), np.arange(len(rows))
        for name, device in ((name, device) for name, device in LISTS.items() if getattr(section, name)):
            lists = _apart(rows.column(name))
            check_few_names(pc.list_flatten(lists), name, rows.path)
            said = np.asarray(pc.is_valid(lists)) | (not self.are_events)
            usual = {"keys": key_name, "buttons": button_name}.get(device) or pad_namer(pc.list_flatten(lists))
            yield from self._presses(own, places[said], lists.filter(said), device, usual)
            self._note(device, said)
        for name in section.held:
            values, is_pad = rows.number(f"held.{name}"), name.upper() in PAD_BUTTONS
            if not self.are_events and not (values == 0).any():  # a spreadsheet marks only the keys that are down
                values = np.nan_to_num(values)
            said = np.flatnonzero(np.isfinite(values))
            down = np.flatnonzero(values[said])
            lists = pa.chunked_array([name_lists(len(said), down, 0 * down, [name])])
            device = "pad" if is_pad else "buttons" if key_name(name) in BUTTONS else "keys"
            yield from self._presses(own, said, lists, device, str.upper if is_pad else key_name)
            self._note(device, np.isfinite(values))

    def _presses(
        self, own: Clock, places: np.ndarray, lists: pa.ChunkedArray, device: Device, usual: Namer
    ) -> Iterator[pa.Table]:
        if device != "pad":
            yield state_events(own, places, self._namer(usual), lists)
            return
        self.pad_columns += PAD_PRESSES
        yield from pad_state_events(own, places, {}, pa.chunked_array([renamed_lists(lists, self._namer(usual))]))

    def _events(self, rows: Rows) -> PackedTable:
        section, typed = self.section, self._typed(rows)
        needed, given = set[str](), set[str]()

        def are(*starts: str) -> np.ndarray:
            return typed.flags("kind", lambda kinds: pc.match_substring_regex(kinds, f"^({'|'.join(starts)})"))

        def read(part: Rows, span: slice) -> pa.Table:
            own, nothing = typed.rows(np.arange(span.start, span.stop)), np.full((len(part), 2), np.nan)
            values = part.numbers("value", 1)[:, 0] if section.value else nothing[:, 0]
            moves = part.numbers("mouse", 2) if section.mouse else nothing
            turns = part.numbers("scroll", 1)[:, 0] if section.scroll else values
            for name, needs, has in (
                ("key", is_named[span], np.asarray(pc.is_valid(own["key"]))),
                ("value", is_two_way[span] | is_axis[span], np.isfinite(values)),
                ("mouse", is_move[span], np.isfinite(moves[:, 0])),
                ("scroll", is_turn[span], np.isfinite(turns)),
            ):
                needed.update([name] if needs.any() else [])
                given.update([name] if has[needs].any() else [])
            keys = pc.if_else(is_named[span], own["key"], None)
            names = renamed(keys, self._namer(key_name))
            if is_button[span].any():
                names = pc.if_else(is_button[span], renamed(keys, self._namer(button_name)), names)
            down = np.select([is_move[span], is_turn[span]], [moves[:, 1], turns], np.nan)
            return events_table(
                frame=part.frames,
                t_s=part.times_s,
                type=_with_edges(own["kind"], is_two_way[span], values),
                key=names,
                dx=pa.array(np.where(is_move[span], moves[:, 0], np.nan), REAL, from_pandas=True),
                dy=pa.array(down, REAL, from_pandas=True),
            )

        is_two_way, is_named = typed.is_in("kind", ("key", "button", "pad", "focus")), are("key", "button", "pad")
        is_move, is_turn, is_axis, is_button = map(are, ("mouse_move", "scroll", "pad_axis", "button"))
        events = PackedTable.joined(map(read, rows.parts(), rows.table.spans()))
        for name in (name for name in ("key", "value", "mouse", "scroll") if name in needed - given):
            self._refuse(rows, name)
        check_few_names(typed.filter(is_named).distinct("key"), "key", rows.path)
        self._check_releases(rows.path, events)
        if (places := np.flatnonzero(are("pad"))).size:
            keys, is_axis = typed.rows(places)["key"], is_axis[places]
            names = renamed(keys, self._namer(pad_namer(keys.filter(~is_axis), keys.filter(is_axis))))
            ranges = np.where(
                pc.ends_with(names, "TRIGGER").fill_null(False), section.trigger_range, section.stick_range
            )
            values = rows.number("value")[places] if section.value else np.full(len(places), np.nan)
            events = events.with_rows(
                places, with_pad(events.rows(places), names, pa.array(values / ranges, from_pandas=True))
            )
            self.pad_columns += (*PAD_AXES, *PAD_PRESSES)
        for kind in {*events.distinct("type").to_pylist(), *section.types.values()}:
            if device := BY_TYPE.get(kind.split("_")[0]):
                self._note(device, np.ones(len(rows), bool))
        return events.filter(~are("ignore"))

    def _typed(self, rows: Rows) -> PackedTable:
        """Return each row's `key` as it is spelled, and its `kind` in the words of a mapping."""
        section = self.section

        def words(part: Rows) -> pa.Table:
            unsaid = pa.nulls(len(part), pa.string())
            return pa.table({name: part.column(name) if getattr(section, name) else unsaid for name in ("type", "key")})

        spelled = PackedTable.joined(map(words, rows.parts()))
        if not section.type:
            return spelled.with_derived("kind", "key", lambda keys: pc.if_else(pc.is_valid(keys), "key", "ignore"))
        known = {name: name for name in get_args(EventType)} | {k.strip().lower(): v for k, v in section.types.items()}
        check_few_names(spelled.distinct("type"), "type", rows.path)
        typed = with_our_types(self.session.files, rows.path, spelled, known)
        if {*typed.distinct("kind").to_pylist()} <= {UNKNOWN, "gamepad"}:
            held = ", ".join(map(repr, pc.unique(spelled["type"]).to_pylist()[:40]))
            raise ContentError(rows.path, f"has no type that {self.key}.types names; its types are {held}")
        return typed.with_derived("kind", "kind", lambda kinds: kinds.fill_null(UNKNOWN))

    def _check_releases(self, path: str, events: PackedTable) -> None:
        """The picture can vouch for the mouse, and would let keys that are never released or read backwards pass."""
        keys = events.filter(events.is_in("type", ["key_down", "key_up"]) & events.flags("key", pc.is_valid)).unpacked()
        edges = keys.group_by("key", use_threads=False).aggregate(
            [("type", "first"), ("type", "last"), ("type", "count")]
        )
        if len(edges) > 1 and "key_up" not in pc.unique(keys["type"]).to_pylist() and len(keys) > 2 * len(edges):
            raise ContentError(path, f"has presses of keys and no release; see to {self.key}.types")
        is_backwards = pc.and_(pc.equal(edges["type_first"], "key_up"), pc.equal(edges["type_last"], "key_down"))
        if len(edges) > 1 and pc.mean(is_backwards.cast(REAL)).as_py() > 0.5:
            raise ContentError(path, f"releases its keys before it presses them; see to {self.key}.types")

    def _refuse(self, rows: Rows, name: str) -> None:
        if name in rows.fields.named:
            fields = Fields(self.key)
            for reference, wanted in rows.fields.named[name]:
                fields.add(name, reference.name, wanted.kind)
            self.session.unplaced(self.section, fields)  # which lists the file's fields, if it lacks this one
        raise ContentError(rows.path, f"has events that need {self.key}.{name}, and it gives them no value")


def _on_frames(events: pa.Table, rows: Rows) -> PackedTable:
    """Move events from the frames of the rows' own clock to those of the video."""
    return PackedTable.of(events.set_column(0, "frame", [rows.frames[events["frame"].to_numpy()]]))


def _with_edges(kinds: pa.ChunkedArray, is_two_way: np.ndarray, values: np.ndarray) -> pa.ChunkedArray | pa.Array:
    """Return the types of events, where a value says whether a key, a button or the focus comes or goes."""
    if not is_two_way.any():
        return kinds
    edges = pa.array(["_up", "_down", None, ""]).take(np.select([~is_two_way, np.isnan(values)], [3, 2], values != 0))
    return renamed(pc.binary_join_element_wise(kinds, edges, "").fill_null(UNKNOWN), lambda kind: FOCUS.get(kind, kind))


def _apart(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    """A cell may part its names with commas, spaces or plus signs, or be a list as Python prints one."""

    def parted(text: str) -> str:
        if len(text) == 1 or is_known(key_name(text)) or is_known(pad_name(text)):
            return text
        names = [name.strip(" '\"") for name in re.split(r"[,;+]", text.strip("[](){}"))]
        return (
            "\n".join(part for name in names for part in (name.split() if not is_known(key_name(name)) else [name]))
            or "\n"
        )

    return pa.chunked_array([pc.split_pattern(pc.binary_join(renamed_lists(lists, parted), "\n"), "\n")])
