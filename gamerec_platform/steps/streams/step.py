"""Read a session's logs through its layout, and place them on the video's frames."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.discovery import layout_named
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.model.columns import runs
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding, findings_table, unreadable
from gamerec_platform.model.memory import FRAME_BYTES, make_room
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, Logs, PictureForm, PoseLog, RecordingInfo, SourceFile
from gamerec_platform.model.schemas import FRAMES, INPUT_EVENTS, POSE_COLUMNS, TEXT, conform, schema
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.model.wording import counted
from gamerec_platform.steps.declaration import Inputs, Step
from gamerec_platform.steps.stored import EVIDENCE, stored_clock
from gamerec_platform.steps.streams.binning import Columns, bin_input, compare_with_supplier, unknown_keys
from gamerec_platform.steps.streams.screening import screen_input, screen_lens, screen_pose
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Result

HASHES = schema(path=TEXT, sha256=TEXT)


def read_streams(root: Location, recording: RecordingInfo, clock: Clock, settings: SessionSettings) -> Result:
    """`rows` is the frames table as far as the logs can fill it, before any repair."""
    files = LogFiles(root, recording, settings.fields, settings.of_title, clock.picture_form)
    logs, picture = Logs(), PictureForm()
    if any(finding.code == Code.UNREADABLE for finding in recording.findings):
        for file in recording.files:
            files.refuse(file.path)
    elif clock.frames:
        files.findings += _picture_findings(picture := files.picture)
        try:
            logs = layout_named(recording.layout, settings.mapping).read(files, clock)
        except ContentError as error:
            files.findings.append(unreadable(error))
            files.refuse(error.path)

    columns: Columns = {
        "frame": np.arange(clock.frames),
        "t_s": clock.edges_s[:-1],
        "duration_s": np.diff(clock.edges_s),
        "is_duplicate": _flags(logs.duplicates, clock.frames),
        "follows_pause": _flags(logs.pauses, clock.frames),
    }
    events = PackedTable.of(INPUT_EVENTS.empty_table())
    make_room(clock.frames * FRAME_BYTES)
    played = logs.input and screen_input(files, logs.input, clock)
    if played:
        binned, events = bin_input(played, clock)
        columns |= binned
        named = events.with_derived("session_id", "type", lambda types: pa.repeat(recording.session_id, len(types)))
        events = named.select(INPUT_EVENTS.names)
        files.findings += unknown_keys(events)
        if logs.supplier_input is not None:
            files.findings += compare_with_supplier(binned, logs.supplier_input)
    pose = logs.pose and screen_pose(files, logs.pose)
    if pose and not pose.rows.select(["yaw_deg", "pitch_deg"]).drop_null():
        files.warn(Code.LOG_EMPTY, "The pose log holds no pose that can be used, so the session's pose is null.")
        pose = None
    if pose:
        columns |= _pose_columns(files, pose, clock.frames)
    has_input = played is not None and played.is_known_anywhere
    empty = dict.fromkeys([*files.empty, *(file for file in recording.present("manifest") if not file.size_bytes)])
    files.findings += (_emptiness(file, has_input) for file in empty)

    intrinsics = (declared := logs.intrinsics or recording.intrinsics) and screen_lens(files, declared)
    if intrinsics and logs.focal_scales is not None:
        columns["focal_scale"] = pa.array(logs.focal_scales, from_pandas=True)
    hashes = [{"path": f.path, "sha256": files.sha256(f)} for f in recording.files if f.is_present and not f.is_media]
    return Result(
        {
            "rows": conform(FRAMES, columns, session_id=recording.session_id),
            "input_events": events,
            "hashes": pa.Table.from_pylist(hashes, HASHES),
            "findings": findings_table(recording.session_id, files.findings),
            **logs.telemetry,
        },
        {
            "has_input": has_input,
            "has_pose": pose is not None,
            "pose_is_metric": pose and pose.is_metric,
            "source_axes": pose and pose.source_axes,
            "depth_is_relative": logs.depth_is_relative,
            "lost_keys": dict(logs.lost_keys),
            "pixel_aspect": picture.pixel_aspect,
            "intrinsics": intrinsics and intrinsics.model_dump(),
            "row_counts": {
                name: count for name, count in logs.row_counts.items() if name not in {f.path for f in empty}
            },
            "telemetry": sorted(logs.telemetry),
        },
    )


def _picture_findings(picture: PictureForm) -> Iterator[Finding]:
    if picture.is_interlaced:
        message = "The video is interlaced: each frame weaves two moments, so whatever moves is combed."
        yield Finding("warning", Code.INTERLACED, message)
    if picture.pixel_aspect != 1:
        message = f"The video's pixels are {picture.pixel_aspect:.4g} times as wide as they are high."
        yield Finding("info", Code.PIXELS_NOT_SQUARE, f"{message} Exports have the proportions that a player shows.")


def _emptiness(file: SourceFile, has_input: bool) -> Finding:
    """A title may have no events or state, and `obs` has other tables to take its input from."""
    is_needed = file.stream in ("pose", "manifest") or (file.stream == "input" and not has_input)
    return Finding(
        "warning" if is_needed else "info", Code.LOG_EMPTY, f"{file.path} is empty, and what it should hold is null."
    )


def _flags(marked: np.ndarray | None, frames: int) -> np.ndarray:
    return np.isin(np.arange(frames), [] if marked is None else marked)


def _pose_columns(files: LogFiles, pose: PoseLog, frames: int) -> Columns:
    """The last row of each frame. A frame without one stays null: nothing is interpolated."""
    frame = pose.rows["frame"].to_numpy()
    inside = np.flatnonzero((frame >= 0) & (frame < frames))
    last = np.full(frames, -1)
    np.maximum.at(last, frame[inside], inside)
    if len(gaps := runs(last < 0)):
        length, places = counted((last < 0).sum(), "frame"), counted(len(gaps), "place")
        message = f"There is no pose in {length}, in {places} from frame {gaps[0, 0]} on."
        files.warn(Code.POSE_GAP, message, int(gaps[0, 0]), int(gaps[-1, 1]))
    rows = pose.rows.take(pa.array(last, mask=last < 0))
    return {name: rows[name] for name in POSE_COLUMNS}


def _settings(inputs: Inputs) -> object:
    declared = inputs.recording.model_dump(exclude={"root", "anchor"}, exclude_defaults=True)
    title, mapping = inputs.settings.of_title, inputs.settings.mapping
    mapped = [mapping.model_dump(exclude_defaults=True)] if mapping else []
    return declared, inputs.settings.fields, title.axes, title.units_per_metre, *mapped


STEP = Step[Inputs](
    name="streams",
    version=6,
    description="The input, pose and telemetry logs, binned to the video's frames.",
    needs=(EVIDENCE,),
    settings=_settings,
    reads_source=True,
    run=lambda inputs: read_streams(inputs.root, inputs.recording, stored_clock(inputs[EVIDENCE]), inputs.settings),
)
