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
    our_types,
    renamed,
    renamed_lists,
    state_events,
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
from gamerec_platform.layouts.log_files import with_few_names
from gamerec_platform.layouts.mapped.rows import Fields, Rows
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.model.columns import name_lists, spanned
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import EventType, Input, Reference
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
        clock = self.clock
        step_s = float(np.median(np.diff(rows.times_s))) if len(rows) > 1 else np.inf
        is_polled = not self.are_events and len(rows) > 1 and np.quantile(np.diff(rows.times_s), 0.9) <= 2 * step_s
        if rows.is_timed and is_polled and step_s * clock.fps > AS_FAST:
            frames = clock.frame_at(rows.times_s + 0.5 / clock.fps)  # a rounded time must not fall a frame short
            rows = replace(rows, frames=frames, times_s=clock.time_of(frames))
        parts = [self._events(rows)] if self.are_events else []
        for events in self._states(rows, Clock(np.append(rows.times_s, np.inf), clock.fps)):
            parts.append(events.set_column(0, "frame", [rows.frames[events["frame"].to_numpy()]]))

        def covered(own: np.ndarray) -> np.ndarray:
            if self.are_events or (rows.is_timed and not is_polled):
                return np.full(clock.frames, own.any())
            if not rows.is_timed:
                return covering(clock, rows.frames[own])
            starts, ends = np.clip(
                [rows.frames[own], clock.frame_at(rows.times_s[own] + LATE_STEPS * step_s) + 1], 0, clock.frames
            )
            return covering(clock, spanned(starts, ends))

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

    def _states(self, rows: Rows, own: Clock) -> Iterator[pa.Table]:
        """`own` has a frame for each row."""
        section, places = self.section, np.arange(len(rows))
        for name, device in ((name, device) for name, device in LISTS.items() if getattr(section, name)):
            lists = with_few_names(pa.table({name: _apart(rows.column(name))}), rows.path)[name]
            said = np.asarray(pc.is_valid(lists)) | (not self.are_events)
            usual = {"keys": key_name, "buttons": button_name}.get(device) or pad_namer(pc.list_flatten(lists))
            yield from self._presses(own, places[said], lists.filter(said), device, usual)
            self._note(device, said)
        for name in section.held:
            values, is_pad = rows.numbers(f"held.{name}", 1)[:, 0], name.upper() in PAD_BUTTONS
            if not self.are_events and not (values == 0).any():  # a spreadsheet marks only the keys that are down
                values = np.nan_to_num(values)
            said = np.flatnonzero(np.isfinite(values))
            down = np.flatnonzero(values[said])
            lists = pa.chunked_array([name_lists(len(said), down, 0 * down, [name])])
            device = "pad" if is_pad else "buttons" if key_name(name) in BUTTONS else "keys"
            yield from self._presses(own, said, lists, device, str.upper if is_pad else key_name)
            self._note(device, np.isfinite(values))
        if section.mouse and not section.type:
            dx, dy = rows.numbers("mouse", 2).T
            yield motion_events(own, places, "mouse_move", dx, dy)
            self._note("motion", np.isfinite(dx + dy))
        if section.scroll and not section.type:
            turned = rows.numbers("scroll", 1)[:, 0]
            yield motion_events(own, places, "scroll", None, turned)
            self._note("scroll", np.isfinite(turned))
        for name, axes in ((name, axes) for name, axes in PAIRS.items() if getattr(section, name)):
            values = rows.numbers(name, 2) / (section.trigger_range if name == "triggers" else section.stick_range)
            yield from pad_state_events(own, places, dict(zip(axes, values.T, strict=True)), None)
            self._note("pad", np.isfinite(values).all(axis=1))
            self.pad_columns += axes

    def _presses(
        self, own: Clock, places: np.ndarray, lists: pa.ChunkedArray, device: Device, usual: Namer
    ) -> Iterator[pa.Table]:
        if device != "pad":
            yield state_events(own, places, self._namer(usual), lists)
            return
        self.pad_columns += PAD_PRESSES
        yield from pad_state_events(own, places, {}, pa.chunked_array([renamed_lists(lists, self._namer(usual))]))

    def _events(self, rows: Rows) -> pa.Table:
        section, nothing = self.section, np.full((len(rows), 2), np.nan)
        keys = rows.column("key") if section.key else pa.nulls(len(rows), pa.string())
        if section.type:
            known = {name: name for name in get_args(EventType)} | {
                k.strip().lower(): v for k, v in section.types.items()
            }
            spelled = with_few_names(pa.table({"type": rows.column("type")}), rows.path)
            types = our_types(self.session.files, rows.path, spelled, known).fill_null(UNKNOWN)
            if pc.all(pc.is_in(types, pa.array([UNKNOWN, "gamepad"]))).as_py():
                held = ", ".join(map(repr, pc.unique(spelled["type"]).to_pylist()[:40]))
                raise ContentError(rows.path, f"has no type that {self.key}.types names; its types are {held}")
        else:
            types = pc.if_else(pc.is_valid(keys), "key", "ignore")
        distinct = pc.unique(types)
        kinds, codes = distinct.to_pylist(), pc.index_in(types, distinct).to_numpy()

        def are(*starts: str) -> np.ndarray:
            return np.array([kind.startswith(starts) for kind in kinds])[codes]

        values = rows.numbers("value", 1)[:, 0] if section.value else nothing[:, 0]
        moves = rows.numbers("mouse", 2) if section.mouse else nothing
        turns = rows.numbers("scroll", 1)[:, 0] if section.scroll else values
        is_two_way = np.isin(kinds, ("key", "button", "pad", "focus"))[codes]
        is_named, is_move, is_turn, is_axis = (
            are("key", "button", "pad"),
            are("mouse_move"),
            are("scroll"),
            are("pad_axis"),
        )
        for name, needs, has in (
            ("key", is_named, np.asarray(pc.is_valid(keys))),
            ("value", is_two_way | is_axis, np.isfinite(values)),
            ("mouse", is_move, np.isfinite(moves[:, 0])),
            ("scroll", is_turn, np.isfinite(turns)),
        ):
            if needs.any() and not has[needs].any():
                self._refuse(rows, name)
        edges = pa.array(["_up", "_down", None, ""]).take(
            np.select([~is_two_way, np.isnan(values)], [3, 2], values != 0)
        )
        if is_two_way.any():
            types = pc.binary_join_element_wise(types, edges, "").fill_null(UNKNOWN)
            types = renamed(types, lambda kind: FOCUS.get(kind, kind))
        keys = with_few_names(pa.table({"key": pc.if_else(is_named, keys, None)}), rows.path)["key"]
        names = renamed(keys, self._namer(key_name))
        if (is_button := are("button")).any():
            names = pc.if_else(is_button, renamed(keys, self._namer(button_name)), names)
        events = events_table(
            frame=rows.frames,
            t_s=rows.times_s,
            type=types,
            key=names,
            dx=pa.array(np.where(is_move, moves[:, 0], np.nan), REAL, from_pandas=True),
            dy=pa.array(np.select([is_move, is_turn], [moves[:, 1], turns], np.nan), REAL, from_pandas=True),
        )
        self._check_releases(rows.path, events)
        if are("pad").any():
            names = renamed(keys, self._namer(pad_namer(keys.filter(are("pad") & ~is_axis), keys.filter(is_axis))))
            ranges = np.where(
                pc.ends_with(names, "TRIGGER").fill_null(False), section.trigger_range, section.stick_range
            )
            events = with_pad(events, names, pa.array(values / ranges, from_pandas=True))
            self.pad_columns += (*PAD_AXES, *PAD_PRESSES)
        for kind in {*pc.unique(events["type"]).to_pylist(), *section.types.values()}:
            if device := BY_TYPE.get(kind.split("_")[0]):
                self._note(device, np.ones(len(rows), bool))
        return events.filter(~is_ignored) if (is_ignored := are("ignore")).any() else events

    def _check_releases(self, path: str, events: pa.Table) -> None:
        """The picture can vouch for the mouse, and would let keys that are never released or read backwards pass."""
        keys = events.filter(pc.field("type").isin(["key_down", "key_up"]) & pc.field("key").is_valid())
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


def _apart(lists: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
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
