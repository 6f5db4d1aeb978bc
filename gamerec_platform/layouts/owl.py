"""`owl`: owl-control's recording.mp4, metadata.json, and inputs.csv with raw events on the wall clock."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described, half_session
from gamerec_platform.layouts.gamepads import with_pad
from gamerec_platform.layouts.input_events import events_table, in_order, our_types, renamed, trusted_until
from gamerec_platform.layouts.keys import virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles, with_few_names
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.layouts.reading.delimited import HEADER_WITHIN_LINES
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.reading.lines import Lines, read_lines
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.row_order import check_forward, without_copies
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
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

# The quotes inside the third cell are not escaped, so no CSV reader can split a line.
_HEADER = r"^\W*timestamp\W+event.type\W+event.args\W*$"
_CELLS = r"""
    select line, text, try_cast(replace(cells.time, ',', '.') as double) as time, cells.type as type,
        try_cast(arguments[1] as double) as first,
        case trim(arguments[2]) when 'true' then 1 when 'false' then 0 else try_cast(arguments[2] as double) end
            as second,
        trim(arguments[3]) as pad,
        if(cells.type = 'start', cells.arguments, null) as held
    from (
        select *, string_split(trim(cells.arguments, e'[] ,;\t\r\n'), ',') as arguments
        from (
            select *, regexp_extract(
                replace(text, '"', ''),
                '^\s*([0-9.e+]+(?:,[0-9]+)?)\s*[,;\t]\s*([a-z_]+)\s*[,;\t]?(.*)',
                ['time', 'type', 'arguments']
            ) as cells
            from lines
        )
    )
"""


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
    rows = without_copies(files, log.path, rows, rows["time"].to_numpy(), alike="seldom")
    rows = _of_one_pad(files, rows)
    times_s = rows["time"].to_numpy() - _video_start(files, rows)
    frames, kinds = clock.frame_at(times_s), our_types(files, log.path, rows, TYPES)
    jump = check_forward(
        files, log.path, frames, times_s, 1 / clock.fps, pc.if_else(pc.equal(kinds, MARK), rows["type"], kinds)
    )
    first, second = rows["first"], rows["second"]
    is_key, is_pad, is_move = pc.equal(kinds, "key"), pc.starts_with(kinds, "pad"), pc.equal(kinds, "mouse_move")
    codes = with_few_names(
        pa.table({"code": pc.if_else(pc.or_(is_key, is_pad), first, None).cast(pa.string())}), log.path
    )["code"]
    edges = pc.binary_join_element_wise(kinds, pc.if_else(pc.greater(second, 0), "down", "up"), "_")
    types = pc.if_else(pc.is_in(kinds, pa.array(["key", "pad"])), edges.fill_null("unknown"), kinds)
    events = events_table(
        frame=frames,
        t_s=times_s,
        type=pc.if_else(pc.equal(types, "pad_value"), "pad_axis", types),
        key=renamed(pc.if_else(is_key, codes, None), virtual_key_name),
        dx=pc.if_else(is_move, first, None),
        dy=pc.if_else(is_move, second, pc.if_else(pc.equal(kinds, "scroll"), first, None)),
    )
    names = pc.if_else(
        pc.equal(kinds, "pad_axis"),
        renamed(codes, lambda code: STICKS.get(_index(code))),
        renamed(codes, lambda code: PAD_BUTTONS.get(_index(code), f"BUTTON{code}")),
    )
    # Every button has a press and a value. A trigger's value says more than its press, and any other's says less.
    is_trigger, is_value = pc.ends_with(names, "TRIGGER").fill_null(False), pc.equal(kinds, "pad_value")
    has_values = pc.any(pc.and_(is_trigger, is_value))
    is_spare = pc.if_else(is_trigger, pc.and_(has_values, pc.invert(is_value)), is_value)
    is_spare = pc.or_(pc.and_(is_pad, pc.or_(is_spare, pc.is_null(names))), pc.equal(kinds, MARK))
    events = with_pad(events, names, second).filter(pc.invert(is_spare.fill_null(False)))
    return Logs(input=trusted_until(InputLog(in_order(_held_at_start(rows, times_s, clock), events)), jump, clock))


def _index(code: str) -> int:
    return int(code) if code.isdigit() else -1


def _rows(files: LogFiles, log: SourceFile) -> pa.Table:
    reader, parts, header = files.reader(log), [], None
    for chunk in read_lines(reader, log.path, lower=True):
        is_header = pc.match_substring_regex(chunk.table["text"], _HEADER)
        if header is None:
            if (place := pc.index(is_header[:HEADER_WITHIN_LINES], True).as_py()) < 0:
                raise ContentError(log.path, "lacks the header timestamp,event_type,event_args")
            header = chunk.table["line"][place].as_py()
        is_blank = pc.match_substring_regex(chunk.table["text"], r'^[\s,;"]*$')
        lines = chunk.table.filter(pc.invert(pc.or_(is_header, is_blank))).filter(pc.field("line") > header)
        parts.append(_cells(files, log, Lines(lines, chunk.unfinished)))
    files.note_hash(log, reader)
    if not sum(map(len, parts)):
        files.empty.append(log)
        return pa.table({})
    rows = pa.concat_tables(parts)
    with_few_names(rows.select(["type", "pad"]), log.path)
    return rows


def _cells(files: LogFiles, log: SourceFile, chunk: Lines) -> pa.Table:
    lines = chunk.table
    if len(lines) and lines["line"][-1].as_py() == chunk.unfinished and "]" not in (last := lines["text"][-1].as_py()):
        if "}" not in last:
            files.on_cut(log)(chunk.unfinished or 0)
        lines = lines[:-1]
    with connect() as db:
        rows = db.register("lines", lines).sql(_CELLS).to_arrow_table()
    for row in rows.filter(pc.invert(pc.is_finite(rows["time"]).fill_null(False)))[:1].to_pylist():
        raise ContentError(log.path, f"is not a time, a type and arguments: {row['text'].strip()[:60]!r}", row["line"])
    return rows.drop_columns("text")


def _video_start(files: LogFiles, rows: pa.Table) -> float:
    """Older logs do not mark it. Then the audit shows how late the video began."""
    for mark in ("video_start", "start"):
        if (place := pc.index(rows["type"], mark).as_py()) >= 0:
            start_s = rows["time"][place].as_py()
            break
    else:
        start_s, mark = files.recording.hints.get("start_s") or rows["time"][0].as_py(), "start"
    if mark != "video_start":
        message = f"{LOG} has no VIDEO_START, so the video is taken to begin with the recording."
        files.findings.append(Finding("info", Code.LATENCY_UNDECLARED, message))
    return start_s


def _of_one_pad(files: LogFiles, rows: pa.Table) -> pa.Table:
    if len(counts := pc.value_counts(rows["pad"].drop_null())) < 2:
        return rows
    busiest = counts.field("values")[int(np.argmax(counts.field("counts")))]
    files.warn(Code.SEVERAL_GAMEPADS, f"{LOG} holds {len(counts)} gamepads. Only the busiest one is read.")
    return rows.filter(pc.equal(rows["pad"], busiest).fill_null(True))


def _held_at_start(rows: pa.Table, times_s: np.ndarray, clock: Clock) -> pa.Table:
    """They were pressed before the recording, so they come in as repeats."""
    place, names = pc.index(rows["type"], "start").as_py(), list[str]()
    for device in ("keyboard", "mouse") if place >= 0 else ():
        listed = pc.extract_regex(rows["held"][place], rf"{device}\s*:\s*(?P<codes>\[[0-9,\s]*\])")
        with suppress(ValueError):
            names += map(virtual_key_name, map(str, json.loads(listed["codes"].as_py()) if listed.is_valid else ()))
    at = np.full(len(names), times_s[place])
    types = pa.repeat("key_down", len(names))
    return events_table(frame=clock.frame_at(at), t_s=at, type=types, key=names, repeat=pa.repeat(True, len(names)))


LAYOUT = Layout("owl", METADATA, find, read)
