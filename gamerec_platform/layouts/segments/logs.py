"""Read one run's rows from a `segments` delivery's tables. The events are the truth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.gamepads import with_pad_fields
from gamerec_platform.layouts.input_events import (
    UNKNOWN,
    events_table,
    in_order,
    renamed,
    renamed_lists,
    trusted_until,
    with_our_types,
)
from gamerec_platform.layouts.keys import virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles, check_few_names
from gamerec_platform.layouts.row_order import LONGEST_PAUSE_S, check_forward, check_leaps, place_rows, without_copies
from gamerec_platform.layouts.segments import fields
from gamerec_platform.layouts.segments.lost_keys import lost_keys
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.columns import uneven_steps
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import PAD_TYPES, Clock, InputLog, Logs, SourceFile


def read(files: LogFiles, clock: Clock) -> Logs:
    frames_file, events_file = files.named(fields.FRAMES), files.named(fields.EVENTS)
    if not (frames_file and events_file):
        return Logs()
    hints = files.recording.hints
    if hints["qpc_frequency"] <= 0:
        raise ContentError(fields.SEGMENTS, "has a 'qpc_frequency' that is not positive")
    rows = files.parquet(frames_file, fields.FRAME_FIELDS, hints["where"]).unpacked()
    rows, row_counts = _placed_frames(files, rows, clock)
    if not len(rows):
        return Logs(row_counts=row_counts)
    frames = rows["frame"].to_numpy()
    supplier = {
        "frame": frames,
        "keys": renamed_lists(rows["keys"], virtual_key_name),
        "mouse_dx": rows["pointer_dx"],
        "mouse_dy": rows["pointer_dy"],
    }
    actions = rows.select(["frame", "actions"]) if len(pc.list_flatten(rows["actions"])) else None
    played = _input(files, events_file, rows, clock)
    return Logs(
        input=replace(played, actions=actions),
        lost_keys=lost_keys(files, played.events, rows) if actions else {},
        row_counts=row_counts,
        duplicates=frames[np.asarray(rows["duplicate"].fill_null(False))],
        pauses=_gaps(files, rows, clock),
        supplier_input=pa.table(supplier),
    )


def _segment_order(files: LogFiles, segments: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    names = [name for name, _, _ in files.recording.hints["segments"]]
    return pc.index_in(segments, pa.array(names)).fill_null(len(names))


def _placed_frames(files: LogFiles, rows: pa.Table, clock: Clock) -> tuple[pa.Table, dict[str, int]]:
    """Each segment's rows begin where its own video does, so a count that is off by one shifts no later segment."""
    segments = files.recording.hints["segments"]
    if (np.abs(rows["frame"].to_numpy()) > MAX_FRAMES).any():
        raise ContentError(fields.FRAMES, f"has a 'frame' beyond {MAX_FRAMES:,}, which is the limit")
    order = _segment_order(files, rows["segment_id"])
    rows = rows.take(pc.sort_indices(order))
    bounds = np.searchsorted(np.sort(order.to_numpy()), np.arange(len(segments) + 1))
    parts, start, surplus, worst = [rows.slice(0, 0)], 0, 0, 0
    for (name, video, _), first, last in zip(segments, bounds, bounds[1:], strict=False):
        if not (decoded := clock.file_frames.get(video, 0)):
            continue
        own = rows.slice(first, last - first).sort_by("frame")
        placed = place_rows(
            files, f"{fields.FRAMES} (segment {name})", own, "frame", Clock(clock.edges_s[: decoded + 1], clock.fps)
        )
        inside = (placed.frames >= 0) & (placed.frames < decoded)
        index = rows.column_names.index("frame")
        parts.append(placed.rows.filter(inside).set_column(index, "frame", pa.array(start + placed.frames[inside])))
        start += decoded
        surplus += placed.count - decoded
        worst = max(worst, placed.count - decoded, key=abs)
    return pa.concat_tables(parts), {fields.FRAMES: clock.frames + max(surplus, worst, key=abs)}


def _gaps(files: LogFiles, rows: pa.Table, clock: Clock) -> np.ndarray:
    """Report where the frames' windows do not tile. Returns the frames that follow a gap between segments."""
    frames, frequency = rows["frame"].to_numpy(), files.recording.hints["qpc_frequency"]
    starts = rows["output_qpc_start"].to_numpy()
    starts_s = (starts - starts[0]) / frequency
    check_forward(files, fields.FRAMES, frames, starts_s)
    excess_s = np.diff(starts_s) - np.diff(frames) / clock.fps
    is_seam = np.asarray(pc.not_equal(rows["segment_id"][1:], rows["segment_id"][:-1]))
    check_leaps(files, fields.FRAMES, frames, np.append(0, np.cumsum(excess_s * ~is_seam)), LONGEST_PAUSE_S)
    if finding := uneven_steps(fields.FRAMES, frames[1:][~is_seam], excess_s[~is_seam], clock.fps):
        files.findings.append(finding)
    gaps = is_seam & (excess_s > 0.5 / clock.fps)
    if gaps.any():
        first = int(frames[1:][gaps][0])
        missing_ms = excess_s[gaps].sum() * 1000
        message = f"{missing_ms:.0f} ms are missing between segments, in {gaps.sum()} places from frame {first} on."
        files.warn(Code.SEGMENT_GAP, message, first, first + 1)
    return frames[1:][gaps]


def _moments(qpc: np.ndarray, rows: pa.Table, frequency: int, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """The frame and time of each tick. Where no window holds it, the video's rate counts on, up to the next window."""
    known, starts = rows["frame"].to_numpy(), np.maximum.accumulate(rows["output_qpc_start"].to_numpy())
    window = np.maximum(np.searchsorted(starts, qpc, side="right") - 1, 0)
    since_s = (qpc - starts[window]) / frequency
    steps = np.floor(since_s * clock.fps).clip(-clock.frames, clock.frames).astype(np.int64)
    steps = np.where(qpc >= rows["output_qpc_end"].to_numpy()[window], np.maximum(steps, 1), np.minimum(steps, 0))
    following = np.append(known[1:], np.inf)[window]
    frames = np.minimum(known[window] + steps, following - 1).astype(np.int64)
    next_starts_s = np.append(clock.time_of(known[1:]), np.inf)[window]
    return frames, np.minimum(clock.time_of(known[window]) + since_s, next_starts_s)


def _logged_events(files: LogFiles, log: SourceFile, first_tick: int) -> PackedTable:
    hints = files.recording.hints
    events = files.parquet(log, fields.EVENT_FIELDS, hints["where"])
    # `seq` may start again in each segment.
    events = events.with_derived("order", "segment_id", partial(_segment_order, files)).sorted_by("order", "seq")
    ticks = events.numbers("qpc") - first_tick
    events = without_copies(files, fields.EVENTS, events, ticks, "seldom" if events.null_count("seq") else "never")
    if (declared := sum(count or 0 for _, _, count in hints["segments"])) not in (0, len(events)):
        files.warn(
            Code.EVENT_COUNT, f"{fields.SEGMENTS} declares {declared} input events; {fields.EVENTS} has {len(events)}."
        )
    is_position = events.is_in("absolute", [True]) & events.is_in("type", ["mouse_move"])
    return events.without("seq").filter(~is_position)


def _input(files: LogFiles, log: SourceFile, rows: pa.Table, clock: Clock) -> InputLog:
    frequency = files.recording.hints["qpc_frequency"]
    logged = _logged_events(files, log, rows["output_qpc_start"][0].as_py())
    logged = with_our_types(files, fields.EVENTS, logged, fields.EVENT_TYPES)
    check_few_names(logged.distinct("vk"), "vk", fields.EVENTS)
    events = logged.map(lambda part: _events(part, *_moments(part["qpc"].to_numpy(), rows, frequency, clock)))
    places = np.flatnonzero(events.is_in("type", PAD_TYPES))
    events = events.with_rows(places, with_pad_fields(events.rows(places), logged.rows(places)))
    ticks_s, kinds = logged.numbers("qpc") / frequency, logged.codes("kind")
    del logged  # What follows takes as much memory again.
    jump = check_forward(files, fields.EVENTS, events.numbers("frame"), ticks_s, 1 / clock.fps, kinds)
    del ticks_s
    return trusted_until(InputLog(in_order(events)), jump, clock)


def _events(logged: pa.Table, frames: np.ndarray, times_s: np.ndarray) -> pa.Table:
    types, is_sideways = logged["kind"], logged["horizontal"].fill_null(False)
    notches = pc.if_else(pc.equal(types, "scroll"), pc.divide(logged["delta"], fields.DELTA_A_NOTCH), None)
    is_motion = pc.is_in(types, pa.array(["mouse_move", "scroll"]))
    return events_table(
        frame=frames,
        t_s=times_s,
        type=types.fill_null(UNKNOWN),
        key=pc.if_else(is_motion, None, renamed(logged["vk"].cast(pa.string()), virtual_key_name)),
        dx=pc.if_else(is_motion, pc.coalesce(pc.multiply(notches, is_sideways.cast("double")), logged["dx"]), None),
        dy=pc.if_else(
            is_motion, pc.coalesce(pc.multiply(notches, pc.invert(is_sideways).cast("double")), logged["dy"]), None
        ),
        repeat=logged["repeat"],
    )
