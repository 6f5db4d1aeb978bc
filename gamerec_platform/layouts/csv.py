"""`csv`: video.mp4, session.json, and frames.csv with one telemetry row a frame."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.axes import infer_axes, matrix_angles, pose_rows, to_world, usual_lens
from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described, half_session
from gamerec_platform.layouts.gamepads import row_fields, with_pad_rows
from gamerec_platform.layouts.input_events import in_order, known_from_rows, motion_events, state_events
from gamerec_platform.layouts.keys import button_name, key_name, read_bindings
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import Field, Renames, missing
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.row_order import FrameRows, check_steady, place_rows
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.recording import Clock, InputLog, Logs, PoseLog, RecordingInfo
from gamerec_platform.model.settings import AXES, spell_axes

MANIFEST, TABLE = "session.json", "frames.csv"
BINDINGS_BY_KEY, BINDINGS_BY_ACTION = "key_binding.json", "key_bindings.json"
MAX_AXIS_LENGTH = 1e6  # an axis is 1 long, unless the matrix holds a scale too
SESSION = (
    Field("session_id", "text"),
    Field("game_title", "text"),
    Field("fps", "number"),
    Field("frame_count", "index"),
    Field("axis_convention", "text"),
    Field("recorded_at", "any"),
    Field("non_trainable", "flag"),
)
MATRIX = tuple(Field(f"c2w_m{row}{column}", "number") for row in range(3) for column in range(4))
LENS = tuple(Field(f"camera_{name}", "number") for name in ("fx", "fy", "cx", "cy"))
INPUT = (
    Field("input_keys", "names", "somewhere"),
    Field("input_mouse_buttons", "names", "somewhere"),
    Field("input_mouse_dx", "number", "somewhere"),
    Field("input_mouse_dy", "number", "somewhere"),
)
PAD = row_fields("input_gamepad_")
COLUMNS = (
    Field("frame_id", "index", "always"),
    Field("timestamp_ms", "number"),
    Field("input_actions", "names"),
    *MATRIX,
    *LENS,
    *INPUT,
    *PAD,
)


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    video, table, manifest = folder.video("video"), folder.find(TABLE), folder.find(MANIFEST)
    if not (video and table and manifest):
        if table or (video and manifest):
            yield half_session(folder, "csv", {"video.mp4": video, TABLE: table, MANIFEST: manifest})
        return
    others = folder.present(
        {TABLE: "input", MANIFEST: "manifest", BINDINGS_BY_KEY: "manifest", BINDINGS_BY_ACTION: "manifest"}
    )
    others += [folder.file(f"{stem}.rrd", "other") for stem in folder.stems(".rrd")]

    def describe() -> dict[str, object]:
        document = folder.document(manifest)
        session = pick(document, SESSION, manifest, renames)
        if (axes := session["axis_convention"] and spell_axes(session["axis_convention"])) not in (None, *AXES):
            raise ContentError(manifest, f"'axis_convention' is {axes!r}; the known ones are {', '.join(AXES)}")
        bindings: dict[str, tuple[str, ...]] = {}
        for name in filter(folder.has_content, (BINDINGS_BY_ACTION, BINDINGS_BY_KEY)):
            bindings |= read_bindings(folder.document(name), name, by_action=name == BINDINGS_BY_ACTION)
        return {
            "session_id": session["session_id"],
            "title": session["game_title"],
            "fps": session["fps"],
            "files": (folder.file(video, "video", declared_frames=session["frame_count"]), *others),
            "bindings": bindings,
            "recorded_at": as_time(session["recorded_at"]),
            "trainable": not session["non_trainable"],
            "metadata": document,
            "hints": {"axes": axes},
        }

    files = (folder.file(video, "video"), *others)
    yield described(
        RecordingInfo(session_id=folder.location.name, layout="csv", root=folder.location.uri, files=files), describe
    )


def read(files: LogFiles, clock: Clock) -> Logs:
    table = files.recording.present("input")[0]
    if not table.size_bytes:
        files.empty.append(table)
        return Logs()
    placed = place_rows(files, table.path, files.csv(table, COLUMNS), "frame_id", clock)
    rows, pauses = placed.rows, None
    if "timestamp_ms" in rows.column_names:
        pauses = check_steady(files, table.path, placed.frames, rows["timestamp_ms"].to_numpy() / 1000, clock)
    lenses = [rows[field.name].to_numpy() for field in LENS if field.name in rows.column_names]
    intrinsics, focal_scales = usual_lens(np.array(lenses), placed.frames, clock) if lenses[3:] else (None, None)
    return Logs(
        input=_input(placed, clock),
        pose=_pose(files, placed),
        intrinsics=intrinsics,
        focal_scales=focal_scales,
        row_counts={table.path: placed.count},
        pauses=pauses,
    )


def _input(placed: FrameRows, clock: Clock) -> InputLog | None:
    rows, frames = placed.rows, placed.frames
    if all(rows[field.name].null_count == len(rows) for field in (*INPUT, *PAD) if field.name in rows.column_names):
        return None
    dx, dy = rows["input_mouse_dx"].to_numpy(), rows["input_mouse_dy"].to_numpy()
    events = in_order(
        state_events(clock, frames, key_name, rows["input_keys"]),
        state_events(clock, frames, button_name, rows["input_mouse_buttons"]),
        motion_events(clock, frames, "mouse_move", dx, dy),
    )
    known = known_from_rows(clock, frames, dx, dy)
    has_actions = "input_actions" in rows.column_names and rows["input_actions"].null_count < len(rows)
    actions = pa.table({"frame": frames, "actions": rows["input_actions"]}) if has_actions else None
    return with_pad_rows(InputLog(events, known, actions), clock, frames, rows, PAD)


def _pose(files: LogFiles, placed: FrameRows) -> PoseLog | None:
    if lacking := [field for field in MATRIX if field.name not in placed.rows.column_names]:
        if len(lacking) < len(MATRIX):
            raise ContentError(TABLE, missing(lacking[0], files.renames, placed.rows.column_names[1:-1]))
        return None
    matrix = np.column_stack([placed.rows[field.name].to_numpy() for field in MATRIX]).reshape(-1, 3, 4)
    # An exporter with no pose to give writes nulls, zeros or the largest float.
    is_pose = (np.abs(matrix) < 1e38).all(axis=(1, 2)) & np.abs(matrix[:, :, :3]).any(axis=1).all(axis=1)
    if (impossible := is_pose & (np.abs(matrix[:, :, :3]) > MAX_AXIS_LENGTH).any(axis=(1, 2))).any():
        message = f"{TABLE} has an impossible number in the rotation of {impossible.sum():,} poses. They are null."
        files.warn(Code.IMPOSSIBLE_NUMBER, message)
    if not (is_pose := is_pose & ~impossible).any():
        return None
    columns = matrix[is_pose].transpose(2, 0, 1)
    if not (axes := files.recording.hints.get("axes") or files.title.axes):
        axes = infer_axes(columns[0], columns[1])
        message = f"No axes are declared; the camera's up vector says {axes}. Set the title's `axes` to be sure."
        files.findings.append(Finding("info", Code.AXES_INFERRED, message))
    right, up, back, position = (to_world(column, axes) for column in columns)
    scale = files.title.units_per_metre
    return PoseLog(
        pose_rows(placed.frames[is_pose], position / (scale or 1), matrix_angles(right, up, back)), bool(scale), axes
    )


LAYOUT = Layout("csv", (*SESSION, *COLUMNS), find, read)
