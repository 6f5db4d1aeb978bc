"""`obs`: recording.<ext>, metadata.json, raw events, and the supplier's own per-frame tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts import gamepads
from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described, half_session
from gamerec_platform.layouts.input_events import (
    Namer,
    covering,
    events_table,
    in_order,
    motion_events,
    renamed,
    state_events,
    trusted_until,
    with_our_types,
)
from gamerec_platform.layouts.keys import button_name, key_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import USES_GAMEPAD, Field, Renames
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.row_order import check_forward, check_steady, place_rows, without_copies
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.recording import Clock, Device, InputLog, Logs, RecordingInfo, SourceFile

MANIFEST, EVENTS, RESAMPLED, PLAIN = "metadata.json", "events.jsonl", "actions_resampled.jsonl", "actions.jsonl"
METADATA = (
    Field("stream_name", "text"),
    Field("game_name", "text"),
    Field("platform", "text"),
    Field("video_meta.fps", "number"),
    Field("video_meta.total_frames", "index"),
    Field("video_meta.file_video_frames", "index"),
    Field("file_video_frames", "index"),
    Field("session_start_timestamp_ms", "number"),
    Field("input_latency_bias_ms", "number"),
    Field("recorded_at", "any"),
    Field("non_trainable", "flag"),
)
EVENT = (
    Field("type", "text", "always"),
    Field("session_offset_us", "number", "always"),
    Field("key", "text", "always", ("key_down", "key_up")),
    Field("button", "text", "always", ("mouse_button_down", "mouse_button_up")),
    Field("dx", "number", "always", ("mouse_move",)),
    Field("dy", "number", "always", ("mouse_move",)),
    Field("scroll_dy", "number", "always", ("scroll",)),
    Field("pressed", "flag"),
)
ROW = (
    Field("frame", "index", "always"),
    Field("capture_ns", "number"),
    Field("key", "names", "somewhere"),
    Field("mouse.dx", "number", "somewhere"),
    Field("mouse.dy", "number", "somewhere"),
    Field("mouse.scroll_dy", "number"),
    Field("mouse.button", "names"),
)
COMPOSITOR_S = 2.0  # OBS's compositor runs on while the file is finished, and its frames are the ones counted
MAX_BIAS_MS = 60_000
MAC_BUTTONS = {"button2": "MIDDLE", "button3": "X1", "button4": "X2"}  # a Mac counts from 0
MODIFIERS = {"CAPSLOCK", "FN", *(side + key for side in ("", "L", "R") for key in ("SHIFT", "CTRL", "ALT", "WIN"))}
SAME_CHANGE_FRAMES = 2  # between a change of modifiers in the events and in the per-frame table
MODIFIER = "modifier"
TYPES = {
    **{name: name for name in ("key_down", "key_up", "mouse_move", "scroll")},
    "mouse_button_down": "button_down",
    "mouse_button_up": "button_up",
    "flags_changed": MODIFIER,
    **gamepads.EVENT_TYPES,
}
PAD = gamepads.row_fields("gamepad.")


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    video, manifest = folder.video("recording"), folder.find(MANIFEST)
    logs = folder.present(dict.fromkeys((EVENTS, RESAMPLED, PLAIN), "input"))
    if not (video and manifest and logs):
        if sum(map(bool, (video, manifest, logs))) == 2:
            log = logs[0].path if logs else None
            yield half_session(folder, "obs", {"recording.mp4": video, MANIFEST: manifest, EVENTS: log})
        return
    others = (folder.file(manifest, "manifest"), *logs)

    def describe() -> dict[str, object]:
        document = folder.document(manifest)
        metadata = pick(document, METADATA, manifest, renames)
        in_file = metadata["video_meta.file_video_frames"] or metadata["file_video_frames"]
        count = {"declared_frames": in_file or metadata["video_meta.total_frames"]}
        return {
            "session_id": metadata["stream_name"],
            "title": metadata["game_name"],
            "fps": metadata["video_meta.fps"],
            "files": (folder.file(video, "video", **count, declared_slack_s=0 if in_file else COMPOSITOR_S), *others),
            "recorded_at": as_time(metadata["recorded_at"] or metadata["session_start_timestamp_ms"]),
            "trainable": not metadata["non_trainable"],
            "metadata": document,
            "hints": {"bias_ms": metadata["input_latency_bias_ms"], "platform": metadata["platform"]},
        }

    files = (folder.file(video, "video"), *others)
    yield described(
        RecordingInfo(session_id=folder.location.name, layout="obs", root=folder.location.uri, files=files), describe
    )


def read(files: LogFiles, clock: Clock) -> Logs:
    bias_s = (files.recording.hints.get("bias_ms") or 0) / 1000
    if abs(bias_s) * 1000 > MAX_BIAS_MS:
        files.warn(Code.IMPOSSIBLE_NUMBER, f"{MANIFEST} declares an input latency of {bias_s:.4g} s. None is applied.")
        bias_s = 0
    elif not bias_s:
        message = f"{MANIFEST} declares no input latency, which means that it was not measured. None is applied."
        files.findings.append(Finding("info", Code.LATENCY_UNDECLARED, message))
    if (log := files.named(EVENTS)) and (played := _from_events(files, log, bias_s, clock)):
        return Logs(input=played)
    if log := files.named(RESAMPLED):
        return _from_rows(files, log, 0, bias_s, clock)
    if log := files.named(PLAIN):
        return _from_rows(files, log, round(bias_s * clock.fps), bias_s, clock)
    return Logs()


def _is_mac(files: LogFiles) -> bool:
    return (files.recording.hints.get("platform") or "").lower().startswith(("mac", "darwin", "osx"))


def _button_namer(files: LogFiles) -> Namer:
    own = MAC_BUTTONS if _is_mac(files) else {}
    return lambda spelled: own.get(spelled.strip()) or button_name(spelled)


def _from_events(files: LogFiles, log: SourceFile, bias_s: float, clock: Clock) -> InputLog | None:
    if not len(rows := files.packed_jsonl(log, EVENT)):
        return None
    rows = without_copies(files, log.path, rows, rows.numbers("session_offset_us"), alike="seldom")
    times_s = rows.numbers("session_offset_us") / 1e6 + bias_s
    rows = with_our_types(files, log.path, rows.without("session_offset_us"), TYPES)
    jump = check_forward(files, log.path, clock.frame_at(times_s), times_s, 1 / clock.fps, rows.codes("kind"))
    events = rows.map(partial(_events, clock, _button_namer(files)), times_s)
    places = np.flatnonzero(rows.is_in("kind", [MODIFIER]))
    changes = events.rows(places)
    events = events.with_rows(places, _resolve_modifiers(changes, rows.rows(places)["pressed"]))
    events = gamepads.with_logged_pad(files, log, rows, events)
    del rows, times_s  # What follows may copy the events.
    played = InputLog(in_order(events.filter(~events.is_in("type", [MODIFIER]))))
    if len(keyless := changes.filter(pc.is_null(changes["key"]))):
        played = _with_modifiers(files, played, np.sort(keyless["t_s"].to_numpy()), bias_s, clock)
    return trusted_until(played, jump, clock)


def _events(clock: Clock, name_button: Namer, rows: pa.Table, times_s: np.ndarray) -> pa.Table:
    types = rows["kind"]
    is_move, is_scroll = pc.equal(types, "mouse_move"), pc.equal(types, "scroll")
    keys = pc.coalesce(
        pc.if_else(pc.starts_with(types, "button"), renamed(rows["button"], name_button), None),
        pc.if_else(pc.or_(is_move, is_scroll), None, renamed(rows["key"], key_name)),
    )
    return events_table(
        frame=clock.frame_at(times_s),
        t_s=times_s,
        type=types,
        key=keys,
        dx=pc.if_else(is_move, rows["dx"], None),
        dy=pc.if_else(is_scroll, rows["scroll_dy"], pc.if_else(is_move, rows["dy"], None)),
    )


def _with_modifiers(files: LogFiles, log: InputLog, changes_s: np.ndarray, bias_s: float, clock: Clock) -> InputLog:
    """A Mac's events say when some modifier changed, and only the plain per-frame table says which."""
    if not (table := files.named(PLAIN)) or not len(rows := files.jsonl(table, ROW)):
        message = f"{EVENTS} does not say which modifier keys changed, and {PLAIN} is absent or empty."
        files.warn(Code.INPUT_UNREAD, f"{message} Keys are null while one is held.")
        is_held = np.searchsorted(changes_s, clock.edges_s[1:]) % 2 == 1
        return log.unknown_in(is_held | covering(clock, clock.frame_at(changes_s)), ["keys"])
    wanted, placed = (
        MODIFIERS - {*log.events.distinct("key").to_pylist()},
        place_rows(files, PLAIN, rows, "frame", clock),
    )
    edges = state_events(clock, placed.frames, key_name, placed.rows["key"])
    edges = in_order(edges.filter(pc.is_in(edges["key"], pa.array(sorted(wanted), pa.string())))).unpacked()
    times_s = edges["t_s"].to_numpy() + bias_s + 0.5 / clock.fps
    if changes_s.size:
        nearest = changes_s[np.searchsorted((changes_s[1:] + changes_s[:-1]) / 2, times_s)]
        times_s = np.where(np.abs(nearest - times_s) <= SAME_CHANGE_FRAMES / clock.fps, nearest, times_s)
    edges = events_table(frame=clock.frame_at(times_s), t_s=times_s, type=edges["type"], key=edges["key"])
    return replace(log, events=in_order(log.events, edges))


def _resolve_modifiers(changes: pa.Table, pressed: pa.ChunkedArray) -> pa.Table:
    """macOS reports only that a modifier changed, so each one goes down and up by turns, unless the event says."""
    keys, by_turns = changes["key"], np.zeros(len(changes), bool)
    for key in pc.unique(keys).drop_null():
        by_turns[np.flatnonzero(pc.equal(keys, key).fill_null(False))[::2]] = True
    edges = pc.if_else(pc.coalesce(pressed, pa.array(by_turns)), "key_down", "key_up")
    types = pc.if_else(pc.is_valid(keys), edges, MODIFIER)
    return events_table(frame=changes["frame"], t_s=changes["t_s"], type=types, key=keys)


def _from_rows(files: LogFiles, log: SourceFile, shift: int, bias_s: float, clock: Clock) -> Logs:
    message = f"There are no raw events, so input comes from {log.path}, which cannot hold a tap within one frame."
    lacks_modifiers = _is_mac(files) and log == files.named(RESAMPLED)
    if lacks_modifiers and not files.named(PLAIN):
        message += " On a Mac it also lacks Shift, Ctrl, Option and Command."
    files.warn(Code.NO_RAW_EVENTS, message)
    placed = place_rows(files, log.path, files.jsonl(log, (*ROW, *PAD, USES_GAMEPAD)), "frame", clock)
    rows, frames = placed.rows, placed.frames + shift
    dx, dy, wheel = (rows[f"mouse.{name}"].to_numpy() for name in ("dx", "dy", "scroll_dy"))
    events = in_order(
        state_events(clock, frames, key_name, rows["key"]),
        state_events(clock, frames, _button_namer(files), rows["mouse.button"]),
        motion_events(clock, frames, "mouse_move", dx, dy),
        motion_events(clock, frames, "scroll", None, wheel),
    )
    known: dict[Device, np.ndarray] = {
        "keys": covering(clock, frames),
        "buttons": covering(clock, frames),
        "motion": covering(clock, frames[np.isfinite(dx + dy)]),
        "scroll": covering(clock, frames[np.isfinite(wheel)]),
        "pad": covering(clock, frames),
    }
    played = gamepads.with_pad_rows(InputLog(events, known), clock, frames, rows, PAD)
    if lacks_modifiers and files.named(PLAIN):
        played = _with_modifiers(files, played, np.zeros(0), bias_s, clock)
    runs_on = 0 < placed.count - clock.frames <= COMPOSITOR_S * clock.fps
    return Logs(
        input=played,
        row_counts={log.path: clock.frames if runs_on else placed.count},
        pauses=check_steady(files, log.path, placed.frames, rows["capture_ns"].to_numpy() / 1e9, clock),
    )


LAYOUT = Layout("obs", (*METADATA, *EVENT, *gamepads.EVENT_FIELDS, *ROW, *PAD), find, read)
