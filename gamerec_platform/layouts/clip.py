"""`clip`: NAME.mp4, NAME.meta.json, and NAME.jsonl with one row a frame."""

from collections.abc import Iterator
from functools import partial

import pyarrow.compute as pc

from gamerec_platform.layouts.folders import (
    META_SUFFIX,
    Folder,
    HalfSession,
    Layout,
    described,
    half_session,
    id_from_name,
    stems_of,
)
from gamerec_platform.layouts.gamepads import read_again, row_fields, with_pad_rows
from gamerec_platform.layouts.input_events import in_order, known_from_rows, motion_events, state_events
from gamerec_platform.layouts.keys import button_name, key_name, read_bindings
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import USES_GAMEPAD, Field, Renames
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.row_order import check_steady, place_rows
from gamerec_platform.model.recording import Clock, InputLog, Logs, RecordingInfo

META = (
    Field("session_id", "text"),
    Field("game", "text"),
    Field("fps", "number"),
    Field("frame_count", "index"),
    Field("bindings", "any"),
    Field("recorded_at", "any"),
    Field("non_trainable", "flag"),
)
ROW = (
    Field("frame", "index", "always"),
    Field("t_s", "number"),
    Field("keys", "names", "always"),
    Field("keys_down", "names", "somewhere"),
    Field("keys_up", "names", "somewhere"),
    Field("mouse.dx", "number", "somewhere"),
    Field("mouse.dy", "number", "somewhere"),
    Field("mouse.buttons", "names", "somewhere"),
    Field("mouse.buttons_down", "names"),
    Field("mouse.buttons_up", "names"),
)
PAD = row_fields("gamepad.")


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    for stem in stems_of(folder, "clip"):
        video, log, meta = folder.video(stem), folder.find(f"{stem}.jsonl"), folder.find(stem + META_SUFFIX)
        if not (video and log and meta):
            yield half_session(
                folder, "clip", {f"{stem}.mp4": video, f"{stem}.jsonl": log, stem + META_SUFFIX: meta}, stem
            )
            continue
        files = tuple(folder.present({video: "video", log: "input", meta: "manifest"}))
        bare = RecordingInfo(
            session_id=id_from_name(folder, stem), layout="clip", root=folder.location.uri, anchor=video, files=files
        )
        yield described(bare, partial(_describe, folder, bare, renames))


def _describe(folder: Folder, bare: RecordingInfo, renames: Renames) -> dict[str, object]:
    video, log, manifest = bare.files
    document = folder.document(manifest.path)
    meta = pick(document, META, manifest.path, renames)
    return {
        "session_id": meta["session_id"],
        "title": meta["game"],
        "fps": meta["fps"],
        "files": (video.model_copy(update={"declared_frames": meta["frame_count"]}), log, manifest),
        "bindings": read_bindings(meta["bindings"], manifest.path),
        "recorded_at": as_time(meta["recorded_at"]),
        "trainable": not meta["non_trainable"],
        "metadata": document,
    }


def read(files: LogFiles, clock: Clock) -> Logs:
    log = files.recording.present("input")[0]
    placed = place_rows(files, log.path, files.jsonl(log, (*ROW, USES_GAMEPAD)), "frame", clock)
    rows, frames = placed.rows, placed.frames
    dx, dy = rows["mouse.dx"].to_numpy(), rows["mouse.dy"].to_numpy()
    button_edges = rows["mouse.buttons_down"], rows["mouse.buttons_up"]
    events = in_order(
        state_events(clock, frames, key_name, rows["keys"], rows["keys_down"], rows["keys_up"]),
        state_events(clock, frames, button_name, rows["mouse.buttons"], *button_edges),
        motion_events(clock, frames, "mouse_move", dx, dy),
    )
    played = InputLog(events, known_from_rows(clock, frames, dx, dy))
    if pc.any(rows[USES_GAMEPAD.name]).as_py() or any(field.name in files.renames for field in PAD):
        played = with_pad_rows(played, clock, frames, read_again(files, log, rows["line"], (*PAD, USES_GAMEPAD)), PAD)
    return Logs(
        input=played,
        row_counts={log.path: placed.count},
        pauses=check_steady(files, log.path, frames, rows["t_s"].to_numpy(), clock),
    )


LAYOUT = Layout("clip", (*META, *ROW, *PAD), find, read)
