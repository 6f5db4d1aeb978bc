"""Give each key one name from its press to its release, where a logger writes what the key types."""

from dataclasses import replace
from itertools import chain, permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.alphabets import key_places
from gamerec_platform.layouts.input_events import EVENTS, renamed
from gamerec_platform.layouts.keys import CHARACTER_KEYS, CONTROL_KEYS, is_unplaced, key_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.model.columns import flags_in
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, InputLog
from gamerec_platform.model.wording import counted

KEY_TYPES = ("key_down", "key_up")
CTRL_KEYS = ("CTRL", "LCTRL", "RCTRL")
_SHIFTED_NUMPAD = ("INSERT", "END", "ARROWDOWN", "PAGEDOWN", "ARROWLEFT", "", "ARROWRIGHT", "HOME", "ARROWUP", "PAGEUP")
_TWINS = (  # One key may go by either name of a pair.
    *CONTROL_KEYS.values(),
    *((modifier, side + modifier) for modifier in ("SHIFT", "CTRL", "ALT", "WIN") for side in "LR"),
    *((f"NUMPAD{digit}", name) for digit, name in enumerate(_SHIFTED_NUMPAD)),
    *zip(map(key_name, "`1234567890-=[]\\;',./"), '~!@#$%^&*()_+{}|:"<>?', strict=True),
)

# Each press that has no release of its own, with the first release that may be it under another name.
_RELEASED_AS_ANOTHER = """
with history as (
    select
        *,
        lag(if(is_down, place, null)) over own as pressed_at,
        lead(place, 1, $count) over own as next_place,
        lead(is_down and not repeat, 1, true) over own as lacks_release
    from keys
    window own as (partition by key order by place)
),
pairs as (
    select held.place, held.next_place, stray.place as released_at,
        are_twins or stray.pressed_at is null or held.next_place < $count as is_likely
    from history as held
    join kin on kin.held = held.key
    join history as stray on kin.released = stray.key and stray.place between held.place and held.next_place
    where held.is_down and held.lacks_release and not stray.is_down and coalesce(stray.pressed_at > held.place, true)
    qualify row_number() over (partition by held.place order by not are_twins, stray.place) = 1
)
select place, next_place, released_at, is_likely and count(*) over (partition by released_at) = 1 as is_sure
from pairs
order by place
"""


def key_events(log: InputLog) -> tuple[np.ndarray, pa.Table]:
    """Return the places of the presses and releases that name a key, and those events."""
    places = np.flatnonzero(log.events.is_in("type", KEY_TYPES) & log.events.flags("key", pc.is_valid))
    return places, log.events.rows(places)


def by_their_places(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    """Return the log with control codes and the letters of another alphabet as the keys that type them."""
    rows, events = key_events(log)
    names = events["key"]
    uses = {each["values"]: each["counts"] for each in pc.value_counts(names).to_pylist()}
    if places := key_places(uses):
        listed = ", ".join(f"{name} as {place}" for name, place in list(places.items())[:8])
        message = f"Letters of another alphabet are read by their place on the keyboard: {listed}."
        files.findings.append(Finding("info", Code.KEYS_RENAMED, message))
    elif not uses.keys() & CONTROL_KEYS.keys():
        return log
    ctrl_edges = pc.if_else(pc.is_in(names, pa.array(CTRL_KEYS)), pc.equal(events["type"], "key_down"), None)
    alone, with_ctrl = (
        renamed(names, (places | {code: keys[side] for code, keys in CONTROL_KEYS.items()}).get) for side in (0, 1)
    )
    keys = pc.coalesce(pc.if_else(pc.fill_null_forward(ctrl_edges).fill_null(False), with_ctrl, alone), names)
    return replace(log, events=log.events.with_rows(rows, events.set_column(EVENTS.names.index("key"), "key", keys)))


def with_their_releases(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    """Return the log with a release for each key that went down as 1 and came up as !, or the like."""
    events, (places, own) = log.events, key_events(log)
    if not (kin := _kin({*pc.unique(own["key"]).to_pylist()})):
        return log
    keys = {"key": own["key"], "is_down": pc.equal(own["type"], "key_down"), "repeat": own["repeat"].fill_null(False)}
    with connect() as db:
        db.register("keys", pa.table(keys | {"place": places})).register("kin", pa.Table.from_pylist(kin))
        found = db.execute(_RELEASED_AS_ANOTHER, {"count": len(events)}).fetchnumpy()
    pressed, following, released, is_sure = map(np.asarray, found.values())
    if not len(pressed):
        return log
    frames = np.append(events.numbers("frame"), clock.frames)
    unknown = flags_in(clock.frames, np.column_stack([frames[released], frames[following]])[~is_sure])
    message = f"A key is released under another name than it was pressed, {counted(len(pressed), 'time')}."
    if unknown.any():
        message += f" Keys are null in {counted(unknown.sum(), 'frame')}, in which it is not sure which one is held."
    files.findings.append(Finding("warning" if unknown.any() else "info", Code.KEYS_RENAMED, message))
    releases = events.rows(released).set_column(EVENTS.names.index("key"), "key", events.rows(pressed)["key"])
    order = np.insert(np.arange(len(events)), released + 1, len(events) + np.arange(len(released)))
    return replace(log, events=PackedTable.of(events, releases).take(order)).unknown_in(unknown, ["keys"])


def _kin(names: set[str]) -> list[dict[str, object]]:
    """Return the pairs of these names that may be one key. A character of unknown place may be any other."""
    unplaced = {*filter(is_unplaced, names)}
    characters = unplaced | names & {*CHARACTER_KEYS}
    twins = {*chain.from_iterable(permutations(pair) for pair in _TWINS if names.issuperset(pair))}
    pairs = twins | {pair for pair in permutations(characters, 2) if unplaced.intersection(pair)}
    return [{"held": pair[0], "released": pair[1], "are_twins": pair in twins} for pair in pairs]
