"""`owl`: owl-control's recording.mp4, metadata.json, and inputs.csv with raw events on the wall clock."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described, half_session
from gamerec_platform.layouts.gamepads import with_pad
from gamerec_platform.layouts.input_events import events_table, in_order, renamed, trusted_until, with_our_types
from gamerec_platform.layouts.keys import virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles, check_few_names, with_few_names
from gamerec_platform.layouts.reading.casting import CASTS, connect
from gamerec_platform.layouts.reading.delimited import Header, find_header
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.reading.lines import Lines, read_lines
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.row_order import check_forward, without_copies
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, InputLog, Logs, RecordingInfo, SourceFile

MANIFEST, LOG, REJECTED = "metadata.json", "inputs.csv", ".invalid"
METADATA = (Field("session_id", "text"), Field("game_exe", "text"), Field("start_timestamp", "number"))
MARK = "mark"
TYPES = {
    **dict.fromkeys(("start", "end", "video_start", "video_end", "hook_start"), MARK),
    **dict.fromkeys(("keyboard", "mouse_button"), "key"),
    "mouse_move": "mouse_move",
    "scroll": "scroll",
    "focus": "focus_gained",
    "unfocus": "focus_lost",
    "gamepad_button": "pad",
    "gamepad_button_value": "pad_value",
    "gamepad_axis": "pad_axis",
}
PAD_BUTTONS = {
    **{1: "SOUTH", 2: "EAST", 4: "NORTH", 5: "WEST", 7: "LB", 8: "RB", 9: "LEFT_TRIGGER", 10: "RIGHT_TRIGGER"},
    **{11: "SELECT", 12: "START", 13: "GUIDE", 14: "LS", 15: "RS"},
    **{16: "DPAD_UP", 17: "DPAD_DOWN", 18: "DPAD_LEFT", 19: "DPAD_RIGHT"},
}
STICKS = {1: "LEFT_STICK_X", 2: "LEFT_STICK_Y", 4: "RIGHT_STICK_X", 5: "RIGHT_STICK_Y"}

DELTA_A_NOTCH = 120
COLUMNS = (
    Field("timestamp", "time", "always"),
    Field("event_type", "text", "always"),
    Field("event_args", "text", "always"),
)

# The quotes inside the arguments are not escaped, so no CSV reader can split a line. Their brackets set them apart.
_QUOTED = ' *"(?:[^"]|"")*" *'
_BRACKETED = r'[ "]*(?:\{.*\}|\[[^\]]*\])[ "]*'
_WRAPPED = r'^"([0-9.]+,[a-z_]+,.*)"\s*$'  # A spreadsheet that took the line for one cell saves it so.
_CELLS = r"""
    with parted as (
        select *, regexp_extract(regexp_replace(text, $wrapped, '\1'), $line, ['before', 'listed', 'after']) as parts
        from lines
    ),
    split as (
        select *, regexp_extract_all(parts.before || parts.after || $separator, $cell) as cells,
            string_split(trim(replace(parts.listed, '"', ''), '[] '), ',') as arguments,
            replace(trim(cells[$time], e' "\t,;'), ',', '.') as stamp
        from parted
    )
    select line, text, {time} as time, nullif(trim(cells[$type], e' "\t,;'), '') as type,
        try_cast(arguments[1] as double) as first,
        case trim(arguments[2]) when 'true' then 1 when 'false' then 0 else try_cast(arguments[2] as double) end
            as second,
        if(starts_with(type, 'gamepad'), trim(arguments[3]), null) as pad,
        -- A spreadsheet spills START over the columns that have no name.
        if(type = 'start', list_prepend(parts.listed, [c for c, n in cells if n not in $named]), null) as held,
        coalesce(isfinite(time) and type is not null, false) as is_event,
        is_event and (type = 'end' or regexp_matches(parts.listed, '[\]}}]')) as is_whole
    from split
""".format(time=CASTS["time"].format("stamp"))


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    video, log, manifest = folder.video("recording"), folder.find(LOG), folder.find(MANIFEST)
    if not (video and log and manifest):
        if log and (video or manifest):
            yield half_session(folder, "owl", {"recording.mp4": video, LOG: log, MANIFEST: manifest})
        return

    def describe() -> dict[str, object]:
        document = folder.document(manifest)
        metadata = pick(document, METADATA, manifest, renames)
        rejection = Finding("warning", Code.RECORDER_REJECTED, f"The recorder marked this session as {REJECTED}.")
        return {
            "session_id": metadata["session_id"],
            "title": metadata["game_exe"] and PureWindowsPath(metadata["game_exe"]).stem,
            "recorded_at": as_time(metadata["start_timestamp"]),
            "metadata": document,
            "hints": {"start_s": metadata["start_timestamp"]},
            "findings": (rejection,) if REJECTED in folder.hidden else None,
        }

    files = tuple(folder.present({video: "video", log: "input", manifest: "manifest"}))
    yield described(
        RecordingInfo(session_id=folder.location.name, layout="owl", root=folder.location.uri, files=files), describe
    )


def read(files: LogFiles, clock: Clock) -> Logs:
    log = files.recording.present("input")[0]
    if not len(rows := _rows(files, log)):
        return Logs()
    rows = without_copies(files, log.path, rows, rows.numbers("time"), alike="seldom")
    rows = _of_one_pad(files, with_few_names(_with_held_at_start(log, rows), log.path))
    times_s = rows.numbers("time") - _video_start(files, rows)
    rows = with_our_types(files, log.path, rows.without("line", "time"), TYPES)
    is_spare = rows.is_in("kind", [MARK])
    kinds = np.where(is_spare, ~rows.codes("type"), rows.codes("kind"))  # Each mark is a kind of its own.
    jump = check_forward(files, log.path, clock.frame_at(times_s), times_s, 1 / clock.fps, kinds)
    is_pad = rows.flags("kind", lambda kinds: pc.starts_with(kinds, "pad"))
    check_few_names(rows.filter(is_pad | rows.is_in("kind", ["key"]))["first"], "code", log.path)
    events, places = rows.map(partial(_events, clock), times_s), np.flatnonzero(is_pad)
    pad = rows.rows(places)
    del rows, times_s  # What follows may copy the events.
    codes = pad["first"].cast(pa.string())
    names = pc.if_else(
        pc.equal(pad["kind"], "pad_axis"),
        renamed(codes, lambda code: STICKS.get(_index(code))),
        renamed(codes, lambda code: PAD_BUTTONS.get(_index(code), f"BUTTON{code}")),
    )
    # Every button has a press and a value, and only a trigger's value says more than its press.
    says_no_more = pc.and_(pc.equal(pad["kind"], "pad_value"), pc.invert(pc.ends_with(names, "TRIGGER")))
    is_spare[places] = pc.or_(says_no_more.fill_null(False), pc.is_null(names))
    events = events.with_rows(places, with_pad(events.rows(places), names, pad["second"])).filter(~is_spare)
    return Logs(input=trusted_until(InputLog(in_order(events)), jump, clock))


def _events(clock: Clock, rows: pa.Table, times_s: np.ndarray) -> pa.Table:
    kinds, first, second = rows["kind"], rows["first"], rows["second"]
    is_key, is_move = pc.and_(pc.equal(kinds, "key"), pc.is_valid(second)), pc.equal(kinds, "mouse_move")
    edges = pc.binary_join_element_wise(kinds, pc.if_else(pc.greater(second.fill_null(0), 0), "down", "up"), "_")
    types = pc.if_else(pc.is_in(kinds, pa.array(["key", "pad"])), edges, kinds)
    return events_table(
        frame=clock.frame_at(times_s),
        t_s=times_s,
        type=pc.if_else(pc.equal(types, "pad_value"), "pad_axis", types),
        key=renamed(pc.if_else(is_key, first, None).cast(pa.string()), virtual_key_name),
        dx=pc.if_else(is_move, first, None),
        dy=pc.if_else(is_move, second, pc.if_else(pc.equal(kinds, "scroll"), pc.divide(first, DELTA_A_NOTCH), None)),
        repeat=rows["repeat"],
    )


def _index(code: str) -> int:
    return int(code) if code.isdigit() else -1


def _rows(files: LogFiles, log: SourceFile) -> PackedTable:
    reader, parts, header = files.reader(log), [], None
    for chunk in read_lines(reader, log.path, lower=True):
        header = header or find_header(chunk.table, COLUMNS, log.path, files.renames)
        parts.append(PackedTable.of(_cells(files, log, Lines(header.rows_in(chunk.table), chunk.unfinished), header)))
    return files.read_whole(log, reader, PackedTable.joined(parts or [pa.table({})]))


def _cells(files: LogFiles, log: SourceFile, chunk: Lines, header: Header) -> pa.Table:
    time, kind, arguments = (header.place_of(field, files.renames) for field in COLUMNS)
    mark = header.separator
    cell = f"(?:{_QUOTED}|[^{mark}]*){mark}"
    given = {
        "line": rf"^((?:{cell}){{{arguments}}})({_QUOTED}|{_BRACKETED}|[^{mark}\n]*)({mark}.*|)\n?$",
        "cell": cell,
        "wrapped": _WRAPPED,
        "separator": mark,
        "time": time + 1,
        "type": kind + 1,
        "named": [place + 1 for place, name in enumerate(header.names) if name or place < arguments],
    }
    with connect() as db:
        rows = db.register("lines", chunk.table).sql(_CELLS, params=given).to_arrow_table()
    if len(rows) and rows["line"][-1].as_py() == chunk.unfinished and not rows["is_whole"][-1].as_py():
        files.on_cut(log)(chunk.unfinished or 0)
        rows = rows[:-1]
    for row in rows.filter(pc.invert(rows["is_event"]))[:1].to_pylist():
        raise ContentError(log.path, f"is not a time, a type and arguments: {row['text'].strip()[:60]!r}", row["line"])
    return rows.drop_columns(["text", "is_event", "is_whole"])


def _video_start(files: LogFiles, rows: PackedTable) -> float:
    """Older logs do not mark it. Then the audit shows how late the video began."""
    for mark in ("video_start", "start"):
        if (places := np.flatnonzero(rows.is_in("type", [mark]))).size:
            start_s = rows.rows(places)["time"][0].as_py()
            break
    else:
        start_s, mark = files.recording.hints.get("start_s") or rows["time"][0].as_py(), "start"
    if mark != "video_start":
        message = f"{LOG} has no VIDEO_START, so the video is taken to begin with the recording."
        files.findings.append(Finding("info", Code.LATENCY_UNDECLARED, message))
    return start_s


def _of_one_pad(files: LogFiles, rows: PackedTable) -> PackedTable:
    if len(rows.distinct("pad")) < 2:
        return rows
    counts = pc.value_counts(rows["pad"].drop_null())
    busiest = counts.field("values")[int(np.argmax(counts.field("counts")))]
    files.warn(Code.SEVERAL_GAMEPADS, f"{LOG} holds {len(counts)} gamepads. Only the busiest one is read.")
    return rows.filter(rows.is_in("pad", [busiest.as_py(), None]))


def _with_held_at_start(log: SourceFile, rows: PackedTable) -> PackedTable:
    """Return the rows with an event for all that START lists. It was pressed earlier, so it comes in as a repeat."""
    starts = np.flatnonzero(rows.is_in("type", ["start"]))[:1]
    listed = rows.rows(starts)["held"]
    rows = rows.without("held").with_column("repeat", pa.repeat(False, len(rows)))
    if not starts.size:
        return rows
    (start,) = rows.rows(starts).to_pylist()
    # Spreadsheets drop or double the quotes, and put their own separator between the parts.
    own, *spilt = listed[0].as_py()
    whole = own if own.count("{") == own.count("}") else ",".join([own, *spilt])
    bare = re.sub(r"[,;\t]+", ",", re.sub(r'[" ]', "", whole)).strip(",")
    try:
        inputs = dict(json.loads(re.sub(r"([\w:-]+):", r'"\1":', bare or "[]"))).get("inputs", {})
        held = [("keyboard", code, 1, None) for code in (*inputs.get("keyboard", ()), *inputs.get("mouse", ()))]
        only_pad = {name: inputs.get(f"gamepad_{name}", ()) for name in ("digital", "analog")}  # Older logs have it.
        for pad, state in {None: only_pad, **dict(inputs.get("gamepads", ()))}.items():
            held += [("gamepad_button", code, 1, pad) for code in state.get("digital", ())]
            for name, kind in (("analog", "gamepad_button_value"), ("axis", "gamepad_axis")):
                held += [(kind, code, value, pad) for code, value in dict(state.get(name, ())).items() if value]
        events = [
            start | {"type": kind, "first": float(code), "second": float(value), "pad": pad, "repeat": True}
            for kind, code, value, pad in held
        ]
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ContentError(log.path, f"START does not list what is held: {bare[:60]!r}", start["line"]) from error
    is_before = np.arange(len(rows)) < starts[0]
    return PackedTable.of(rows.filter(is_before), pa.Table.from_pylist(events, rows.schema), rows.filter(~is_before))


LAYOUT = Layout("owl", (*METADATA, *COLUMNS), find, read)
