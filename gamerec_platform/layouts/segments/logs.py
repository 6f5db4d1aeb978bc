"""Read one run's rows from a `segments` delivery's tables. The events are the truth."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.gamepads import with_pad_fields
from gamerec_platform.layouts.input_events import (
    UNKNOWN,
    events_table,
    in_order,
    our_types,
    renamed,
    renamed_lists,
    trusted_until,
)
from gamerec_platform.layouts.keys import virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles, with_few_names
from gamerec_platform.layouts.row_order import LONGEST_PAUSE_S, check_forward, check_leaps, place_rows, without_copies
from gamerec_platform.layouts.segments import fields
from gamerec_platform.layouts.segments.lost_keys import lost_keys
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.columns import uneven_steps
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.recording import Clock, InputLog, Logs


def read(files: LogFiles, clock: Clock) -> Logs:
    frames_file, events_file = files.named(fields.FRAMES), files.named(fields.EVENTS)
    if not (frames_file and events_file):
        return Logs()
    hints = files.recording.hints
    if hints["qpc_frequency"] <= 0:
        raise ContentError(fields.SEGMENTS, "has a 'qpc_frequency' that is not positive")
    rows, row_counts = _placed_frames(files, files.parquet(frames_file, fields.FRAME_FIELDS, hints["where"]), clock)
    if not len(rows):
        return Logs(row_counts=row_counts)
    frames = rows["frame"].to_numpy()
    events = files.parquet(events_file, fields.EVENT_FIELDS, hints["where"])
    # `seq` may start again in each segment.
    events = events.append_column("order", _segment_order(files, events))
    events = events.sort_by([("order", "ascending"), ("seq", "ascending")])
    ticks = events["qpc"].to_numpy() - rows["output_qpc_start"][0].as_py()
    events = without_copies(files, fields.EVENTS, events, ticks, "seldom" if events["seq"].null_count else "never")
    if (declared := sum(count or 0 for _, _, count in hints["segments"])) not in (0, len(events)):
        files.warn(
            Code.EVENT_COUNT, f"{fields.SEGMENTS} declares {declared} input events; {fields.EVENTS} has {len(events)}."
        )
    supplier = {
        "frame": frames,
        "keys": renamed_lists(rows["keys"], virtual_key_name),
        "mouse_dx": rows["pointer_dx"],
        "mouse_dy": rows["pointer_dy"],
    }
    actions = rows.select(["frame", "actions"]) if len(pc.list_flatten(rows["actions"])) else None
    played = _input(files, events, rows, clock)
    return Logs(
        input=replace(played, actions=actions),
        lost_keys=lost_keys(files, played.events, rows) if actions else {},
        row_counts=row_counts,
        duplicates=frames[np.asarray(rows["duplicate"].fill_null(False))],
        pauses=_gaps(files, rows, clock),
        supplier_input=pa.table(supplier),
    )


def _segment_order(files: LogFiles, rows: pa.Table) -> pa.ChunkedArray:
    names = [name for name, _, _ in files.recording.hints["segments"]]
    return pc.index_in(rows["segment_id"], pa.array(names)).fill_null(len(names))


def _placed_frames(files: LogFiles, rows: pa.Table, clock: Clock) -> tuple[pa.Table, dict[str, int]]:
    """Each segment's rows begin where its own video does, so a count that is off by one shifts no later segment."""
    segments = files.recording.hints["segments"]
    if (np.abs(rows["frame"].to_numpy()) > MAX_FRAMES).any():
        raise ContentError(fields.FRAMES, f"has a 'frame' beyond {MAX_FRAMES:,}, which is the limit")
    order = _segment_order(files, rows)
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


def _input(files: LogFiles, events: pa.Table, rows: pa.Table, clock: Clock) -> InputLog:
    frequency = files.recording.hints["qpc_frequency"]
    events = events.filter(
        pc.invert(pc.and_(events["absolute"].fill_null(False), pc.equal(events["type"], "mouse_move")))
    )
    qpc = events["qpc"].to_numpy()
    frames, times_s = _moments(qpc, rows, frequency, clock)
    types = our_types(files, fields.EVENTS, events, fields.EVENT_TYPES)
    jump = check_forward(files, fields.EVENTS, frames, qpc / frequency, 1 / clock.fps, types)
    notches = pc.if_else(pc.equal(types, "scroll"), pc.divide(events["delta"], fields.DELTA_A_NOTCH), None)
    is_sideways = events["horizontal"].fill_null(False)
    codes = with_few_names(pa.table({"vk": events["vk"].cast(pa.string())}), fields.EVENTS)["vk"]
    is_motion = pc.is_in(types, pa.array(["mouse_move", "scroll"]))
    table = events_table(
        frame=frames,
        t_s=times_s,
        type=types.fill_null(UNKNOWN),
        key=pc.if_else(is_motion, None, renamed(codes, virtual_key_name)),
        dx=pc.if_else(is_motion, pc.coalesce(pc.multiply(notches, is_sideways.cast("double")), events["dx"]), None),
        dy=pc.if_else(
            is_motion, pc.coalesce(pc.multiply(notches, pc.invert(is_sideways).cast("double")), events["dy"]), None
        ),
        repeat=events["repeat"],
    )
    return trusted_until(InputLog(in_order(with_pad_fields(table, events))), jump, clock)
