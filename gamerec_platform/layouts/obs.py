"""`obs`: recording.<ext>, metadata.json, raw events, and the supplier's own per-frame tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.findings import Finding
from gamerec_platform.layouts.folders import Folder, HalfSession, half_session
from gamerec_platform.layouts.input_events import (
    covering,
    events_table,
    in_order,
    motion_events,
    our_types,
    renamed,
    state_events,
)
from gamerec_platform.layouts.keys import button_name, key_name
from gamerec_platform.layouts.layout import Layout, described
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.documents import as_time, pick
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.row_order import check_forward, check_steady, place_rows
from gamerec_platform.session import Clock, Device, InputLog, Logs, Recording, SourceFile

MANIFEST, EVENTS, RESAMPLED, PLAIN = "metadata.json", "events.jsonl", "actions_resampled.jsonl", "actions.jsonl"
METADATA = (
    Field("stream_name", "text"),
    Field("game_name", "text"),
    Field("platform", "text"),
    Field("video_meta.fps", "number"),
    Field("video_meta.total_frames", "index"),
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
    Field("scroll_dy", "number", "somewhere", ("scroll",)),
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
MODIFIER = "modifier"
TYPES = {
    **{name: name for name in ("key_down", "key_up", "mouse_move", "scroll")},
    "mouse_button_down": "button_down",
    "mouse_button_up": "button_up",
    "flags_changed": MODIFIER,
}


def find(folder: Folder, renames: Renames) -> Iterator[Recording | HalfSession]:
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
        return {
            "session_id": metadata["stream_name"],
            "title": metadata["game_name"],
            "fps": metadata["video_meta.fps"],
            "files": (folder.file(video, "video", declared_frames=metadata["video_meta.total_frames"]), *others),
            "recorded_at": as_time(metadata["recorded_at"]),
            "trainable": not metadata["non_trainable"],
            "metadata": document,
            "hints": {"bias_ms": metadata["input_latency_bias_ms"], "platform": metadata["platform"]},
        }

    files = (folder.file(video, "video"), *others)
    yield described(
        Recording(session_id=folder.location.name, layout="obs", root=folder.location.uri, files=files), describe
    )


def read(files: LogFiles, clock: Clock) -> Logs:
    bias_s = (files.recording.hints.get("bias_ms") or 0) / 1000
    if not bias_s:
        message = f"{MANIFEST} declares no input latency, which means that it was not measured. None is applied."
        files.findings.append(Finding("info", "latency_undeclared", message))
    if (log := files.named(EVENTS)) and len(events := files.jsonl(log, EVENT)):
        return Logs(input=InputLog(_from_events(files, log, events, bias_s, clock)))
    if log := files.named(RESAMPLED):
        return _from_rows(files, log, 0, clock)
    if log := files.named(PLAIN):
        return _from_rows(files, log, round(bias_s * clock.fps), clock)
    return Logs()


def _from_events(files: LogFiles, log: SourceFile, rows: pa.Table, bias_s: float, clock: Clock) -> pa.Table:
    times_s = rows["session_offset_us"].to_numpy() / 1e6 + bias_s
    frames = clock.frame_at(times_s)
    check_forward(files, log.path, frames, times_s, slack_s=1 / clock.fps)
    types = our_types(files, log.path, rows, TYPES)
    is_move, is_scroll = pc.equal(types, "mouse_move"), pc.equal(types, "scroll")
    keys = pc.coalesce(
        pc.if_else(pc.starts_with(types, "button"), renamed(rows["button"], button_name), None),
        pc.if_else(pc.or_(is_move, is_scroll), None, renamed(rows["key"], key_name)),
    )
    return in_order(
        events_table(
            frame=frames,
            t_s=times_s,
            type=_resolve_modifiers(types, keys, rows["pressed"]),
            key=keys,
            dx=pc.if_else(is_move, rows["dx"], None),
            dy=pc.if_else(is_scroll, rows["scroll_dy"], pc.if_else(is_move, rows["dy"], None)),
        )
    )


def _resolve_modifiers(types: pa.ChunkedArray, keys: pa.ChunkedArray, pressed: pa.ChunkedArray) -> pa.ChunkedArray:
    """macOS reports only that a modifier changed, so each one goes down and up by turns, unless the event says."""
    is_modifier = pc.equal(types, MODIFIER).fill_null(False)
    by_turns = np.zeros(len(types), bool)
    for key in pc.unique(keys.filter(is_modifier)).drop_null():
        by_turns[np.flatnonzero(pc.and_(is_modifier, pc.equal(keys, key)).fill_null(False))[::2]] = True
    edge = pc.if_else(pc.coalesce(pressed, pa.array(by_turns)), "key_down", "key_up")
    return pc.if_else(is_modifier, pc.if_else(pc.is_valid(keys), edge, None), types)


def _from_rows(files: LogFiles, log: SourceFile, shift: int, clock: Clock) -> Logs:
    message = f"There are no raw events, so input comes from {log.path}, which cannot hold a tap within one frame."
    if (files.recording.hints.get("platform") or "").lower().startswith(("mac", "darwin")):
        message += " On a Mac it also lacks Shift, Ctrl, Option and Command."
    files.warn("no_raw_events", message)
    placed = place_rows(files, log.path, files.jsonl(log, ROW), "frame", clock)
    rows, frames = placed.rows, placed.frames + shift
    dx, dy, wheel = (rows[f"mouse.{name}"].to_numpy() for name in ("dx", "dy", "scroll_dy"))
    events = in_order(
        state_events(clock, frames, key_name, rows["key"]),
        state_events(clock, frames, button_name, rows["mouse.button"]),
        motion_events(clock, frames, "mouse_move", dx, dy),
        motion_events(clock, frames, "scroll", None, wheel),
    )
    known: dict[Device, np.ndarray] = {
        "keys": covering(clock, frames),
        "buttons": covering(clock, frames),
        "motion": covering(clock, frames[np.isfinite(dx + dy)]),
        "scroll": covering(clock, frames[np.isfinite(wheel)]),
    }
    return Logs(
        input=InputLog(events, known),
        row_counts={log.path: placed.count},
        pauses=check_steady(files, log.path, placed.frames, rows["capture_ns"].to_numpy() / 1e9, clock),
    )


LAYOUT = Layout("obs", (*METADATA, *EVENT, *ROW), find, read)
