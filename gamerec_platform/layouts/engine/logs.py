"""Read an `engine` session's input, camera and depth logs, its optional telemetry and the supplier's frame table."""

from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.axes import engine_angles, pose_rows, to_world
from gamerec_platform.layouts.engine import fields
from gamerec_platform.layouts.gamepads import with_logged_pad
from gamerec_platform.layouts.input_events import events_table, in_order, renamed, renamed_lists, with_our_types
from gamerec_platform.layouts.keys import button_name, key_name
from gamerec_platform.layouts.log_files import LogFiles, with_few_names
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.layouts.reading.fields import Field, missing
from gamerec_platform.layouts.reading.jsonl import column_name
from gamerec_platform.layouts.reading.parquet import parse_parquet
from gamerec_platform.layouts.row_order import check_forward, check_leaps, check_steady, place_rows, without_copies
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.packed import PackedTable, in_slices
from gamerec_platform.model.recording import Clock, InputLog, Intrinsics, Logs, PoseLog, SourceFile
from gamerec_platform.model.schemas import TELEMETRY_PREFIX

NEEDED = {"events": (fields.FRAME, fields.KIND), "state": (fields.FRAME, fields.FIELD, fields.VALUE)}
_NAME = "nullif(nfc_normalize(trim({0}::varchar)), '') as {0}"
LEAP_S = 0.5  # between a row's clock and its frame: more than a hitch or a late sample explains
ROUNDED_FOV = 0.002  # Rounding a field of view to a tenth of a degree changes its focal length by less.


def read_telemetry(files: LogFiles) -> dict[str, pa.Table]:
    tables: dict[str, pa.Table] = {}
    for file in files.recording.present("events", "state", "telemetry"):
        try:
            if len(rows := files.any_jsonl(file)):
                rows = _with_our_names(files, file, rows)
                frames = rows["frame"].cast(pa.float64()).to_numpy()
                tables[_table_name(file, tables)] = without_copies(files, file.path, rows, frames, alike="often")
        except ContentError as error:
            files.refuse(file.path)
            files.warn(Code.TELEMETRY_UNREADABLE, f"{error}. The session is kept without this file.")
    return tables


def _table_name(file: SourceFile, taken: dict[str, pa.Table]) -> str:
    if file.stream != "telemetry":
        return f"game_{file.stream}"
    stem = column_name(str(PurePosixPath(file.path.partition("/")[2]).with_suffix("")))
    name = TELEMETRY_PREFIX + stem.encode("ascii", "backslashreplace").decode().replace("\\", "")[:80]
    if name in taken:
        raise ContentError(file.path, f"would be a second table named {name}")
    return name


def _with_our_names(files: LogFiles, file: SourceFile, rows: pa.Table) -> pa.Table:
    def source(field: Field) -> str:
        return column_name(field.spelled(files.renames))

    for field in NEEDED.get(file.stream, ()):
        if source(field) not in rows.column_names:
            raise ContentError(file.path, missing(field, files.renames, rows.column_names))
    names = {source(field): field.name for field in (fields.FRAME, *NEEDED.get(file.stream, ()))}
    others = (name for name in rows.column_names if name not in names)
    names |= {name: f"source_{name}" for name in others if name in ("session_id", "value_text", *names.values())}
    rows = rows.rename_columns([names.get(name, name) for name in rows.column_names])
    if "frame" not in rows.column_names:  # annotations span frames
        start = source(fields.START_FRAME)
        rows = rows.add_column(
            0, "frame", rows[start] if start in rows.column_names else pa.nulls(len(rows), pa.int64())
        )
    replaced = ["case when try_cast(frame as double) % 1 = 0 then try_cast(frame as integer) end as frame"]
    added = ""
    if file.stream == "events":
        replaced.append(_NAME.format("kind"))
    if file.stream == "state":
        number = "coalesce(try_cast(value as double), case value::varchar when 'true' then 1 when 'false' then 0 end)"
        replaced += [_NAME.format("field"), f"{number} as value"]
        added = f", case when {number} is null then value::varchar end as value_text"
    with connect() as db:
        table = db.from_arrow(rows).project(f"* replace ({', '.join(replaced)}){added}").to_arrow_table()
    if table["frame"].null_count > rows["frame"].null_count:
        raise ContentError(file.path, "has a 'frame' that is not a whole number within the limit")
    return table


def read(files: LogFiles, clock: Clock) -> Logs:
    row_counts, depth_is_relative, fields_of_view = {}, False, np.full(clock.frames, np.nan)
    if len(holes := _holes(files, clock)[0]):
        message = f"{fields.DEPTH_CONTRACT} lists {len(holes)} holes in the capture, the first before frame {holes[0]}."
        files.warn(Code.CAPTURE_HOLE, message, int(holes[0]), int(holes[0]) + 1)
    if (encoding := files.recording.depth) and (log := files.named(fields.DEPTH_META)):
        placed = place_rows(files, log.path, files.jsonl(log, fields.DEPTH_META_FIELDS), "depth_frame", clock)
        stamps_s = _without_holes(files, placed.frames, placed.rows["timestamp"].to_numpy(), clock)
        check_steady(files, log.path, placed.frames, stamps_s, clock)
        row_counts[log.path] = placed.count
        _note_fields_of_view(fields_of_view, placed.frames, placed.rows)
        planes = pc.unique(placed.rows["near_plane_cm"]).drop_null().to_numpy()
        if depth_is_relative := bool(encoding.near_plane_cm and not np.allclose(planes, encoding.near_plane_cm)):
            message = f"{log.path} and {fields.DEPTH_CONTRACT} give different near planes, so depth is relative."
            files.warn(Code.NEAR_PLANE_DIFFERS, message)
    pose = None
    if (log := files.named(fields.CAMERA)) and len(poses := files.packed_jsonl(log, fields.CAMERA_FIELDS)):
        pose = _pose(files, log, without_copies(files, log.path, poses, _order(poses), alike="often"), clock)
        row_counts[log.path] = pc.max(poses["frame"]).as_py() + 1
        _note_fields_of_view(fields_of_view, poses.numbers("frame"), poses)
    played = _input(files, log, clock) if (log := files.named(fields.INPUT)) else None
    return Logs(
        input=played,
        pose=pose,
        telemetry=read_telemetry(files),
        row_counts=row_counts,
        pauses=holes,
        depth_is_relative=depth_is_relative,
        focal_scales=_focal_scales(fields_of_view, files.recording.intrinsics, clock),
        supplier_input=_supplier_input(files, clock) if played else None,
    )


def _supplier_input(files: LogFiles, clock: Clock) -> pa.Table | None:
    """Return the supplier's own binning of the input. It is only compared with ours, so its faults are warnings."""
    if not (file := files.named(fields.SUPPLIER_FRAMES)):
        return None
    try:
        rows = parse_parquet(files.reader(file), fields.SUPPLIER_FRAME_FIELDS, file.path, files.renames)
        with_few_names(PackedTable.of(rows), file.path)
        compared = rows.drop_columns("frame")
        if all(column.null_count == len(rows) for column in compared.columns):
            raise ContentError(file.path, f"has no value for any of {', '.join(compared.column_names)}")
    except ContentError as error:
        files.warn(Code.TELEMETRY_UNREADABLE, f"{error}. It is not compared with our frames.")
        return None
    frames = rows["frame"].to_numpy()
    inside = np.flatnonzero((frames >= 0) & (frames < clock.frames))
    _, firsts = np.unique(frames[inside], return_index=True)
    # As with any log, one row more or fewer than the picture has is usual.
    if max(len(rows), clock.frames) - len(firsts) > 1:
        message = f"{file.path} has {len(rows):,} rows, which cover {len(firsts):,} of the {clock.frames:,} frames."
        files.warn(Code.SUPPLIER_TABLE_DIFFERS, message)
    rows = rows.take(inside[firsts])
    return rows.set_column(rows.column_names.index("keys"), "keys", renamed_lists(rows["keys"], key_name))


def _note_fields_of_view(by_frame: np.ndarray, frames: np.ndarray, rows: pa.Table | PackedTable) -> None:
    degrees = rows[fields.FIELD_OF_VIEW.name].to_numpy()
    is_known = (frames >= 0) & (frames < len(by_frame)) & (degrees > 0) & (degrees < 180)
    by_frame[frames[is_known]] = degrees[is_known]


def _focal_scales(fields_of_view: np.ndarray, lens: Intrinsics | None, clock: Clock) -> np.ndarray | None:
    """Each frame's focal length over the contract's, if it is ever another."""
    if lens is None:
        return None
    scales = (lens.width or clock.picture_size[0]) / 2 / np.tan(np.radians(fields_of_view) / 2) / lens.fx
    return scales if (np.abs(scales - 1) > ROUNDED_FOV).any() else None


def _order(rows: PackedTable) -> np.ndarray:
    return rows.numbers("frame" if rows.null_count("qpc") else "qpc")


def _holes(files: LogFiles, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """The frame after each hole that the contract lists, and the seconds lost up to it. Frame numbers run on."""
    first, last = np.array(sorted(files.recording.hints.get("holes", [])), np.int64).reshape(-1, 2).T
    lost = np.cumsum(last - first + 1)
    return (last + 1 - lost).clip(0), lost / clock.fps


def _without_holes(files: LogFiles, frames: np.ndarray, times_s: np.ndarray, clock: Clock) -> np.ndarray:
    """A log's times as the video has them, where they show the holes at all."""
    holes, lost_s = _holes(files, clock)
    if not holes.size or not times_s.size:
        return times_s
    closed_s = times_s.copy()
    for part in in_slices(len(frames)):
        closed_s[part] -= np.append(0, lost_s)[np.searchsorted(holes, frames[part], side="right")]
    spreads = [np.nan_to_num(_ahead_s(frames, each, clock), copy=False).std() for each in (closed_s, times_s)]
    return closed_s if spreads[0] <= spreads[1] + 1e-9 else times_s


def _ahead_s(frames: np.ndarray, times_s: np.ndarray, clock: Clock) -> np.ndarray:
    """Return how far each time lies after the start of its frame."""
    ahead_s = times_s.copy()
    for part in in_slices(len(frames)):
        ahead_s[part] -= clock.time_of(frames[part])
    return ahead_s


def _times_s(
    files: LogFiles, log: SourceFile, rows: PackedTable, clock: Clock, kinds: np.ndarray | None = None
) -> np.ndarray:
    """By the log's own clock where the depth contract ties it to the video, else the start of each row's frame."""
    frames, hints = rows.numbers("frame"), files.recording.hints
    if hints["qpc_frequency"] and hints["video0_qpc"] is not None:
        times_s = (rows.numbers("qpc") - hints["video0_qpc"]) / hints["qpc_frequency"]
        times_s = _without_holes(files, frames, times_s, clock)
        unstamped = ~np.isfinite(times_s)
        times_s[unstamped] = clock.time_of(frames[unstamped])
    else:
        times_s = clock.time_of(frames)
    check_forward(files, log.path, frames, times_s, 1 / clock.fps, kinds)
    ahead_s = _ahead_s(frames, times_s, clock)
    check_leaps(files, log.path, frames, ahead_s, LEAP_S)
    astray = (ahead_s > LEAP_S) | (ahead_s < -LEAP_S)
    times_s[astray] = clock.time_of(frames[astray])
    return times_s


def _pose(files: LogFiles, log: SourceFile, poses: PackedTable, clock: Clock) -> PoseLog:
    _times_s(files, log, poses, clock)
    if not (axes := files.recording.hints["axes"] or files.title.axes):
        engine = (files.recording.engine or "").lower()
        axes = next((own for name, own in fields.ENGINE_AXES.items() if name in engine), fields.ENGINE_AXES["unreal"])
        message = f"No axes are declared, so the engine's usual {axes} is taken. Set the title's `axes` to be sure."
        files.findings.append(Finding("info", Code.AXES_INFERRED, message))
    scale = files.title.units_per_metre or files.recording.hints["units_per_metre"]
    names = ("frame", "px", "py", "pz", "yaw", "pitch")
    rows = poses.select(names).unpacked().append_column("roll", poses["roll"].fill_null(0)).drop_null()
    frames = rows["frame"].to_numpy()
    last = np.flatnonzero(np.diff(frames, append=np.inf))  # of each frame's rows
    values = np.array([column.to_numpy()[last] for column in rows.columns[1:]]).T
    table = pose_rows(frames[last], to_world(values[:, :3], axes) / (scale or 1), engine_angles(values[:, 3:], axes))
    return PoseLog(table, bool(scale), axes)


def _input(files: LogFiles, log: SourceFile, clock: Clock) -> InputLog | None:
    if not len(rows := files.packed_jsonl(log, fields.INPUT_FIELDS)):
        return None
    rows = without_copies(files, log.path, rows, _order(rows), alike="often" if rows.null_count("qpc") else "seldom")
    rows = with_our_types(files, log.path, rows, fields.INPUT_TYPES)
    times_s = _times_s(files, log, rows, clock, rows.codes("kind"))
    rows = rows.with_derived("key", "key", lambda spelled: renamed(spelled, key_name))
    rows = rows.with_derived("button", "button", lambda spelled: renamed(spelled, button_name))
    events = with_logged_pad(files, log, rows, rows.without("line", "qpc", "type").map(_events, times_s))
    del rows, times_s  # What follows may copy the events.
    return InputLog(in_order(events.filter(~events.is_in("type", ["focus"]))))


def _events(rows: pa.Table, times_s: np.ndarray) -> pa.Table:
    focus = pc.if_else(rows["focused"], "focus_gained", "focus_lost")
    return events_table(
        frame=rows["frame"],
        t_s=times_s,
        type=pc.if_else(pc.equal(rows["kind"], "focus"), focus, rows["kind"]).fill_null("focus"),
        key=pc.coalesce(rows["key"], rows["button"]),
        dx=rows["dx"],
        dy=rows["dy"],
        repeat=rows["repeat"],
    )
