"""Turn a kept session's logs into its final tables, with any repair applied."""

import string
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.input_events import uses_unplaced
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.model.columns import (
    INPUT_COLUMNS,
    MISALIGNED_SPANS,
    PROOF,
    UNTRUSTED_INPUT,
    flattened,
    gathered,
    only_in,
    renamed,
    without_typing,
)
from gamerec_platform.model.findings import findings_table
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import (
    ACTION_SPANS,
    FINDINGS,
    FRAMES,
    GAME_EVENTS,
    GAME_STATE,
    INPUT_EVENTS,
    KEY_BINDINGS,
    POSE_COLUMNS,
    TELEMETRY,
    TELEMETRY_PREFIX,
    TEXT,
    conform,
)
from gamerec_platform.steps.declaration import AUDIT, Inputs, Step
from gamerec_platform.steps.frame_tables.actions import (
    Bindings,
    action_name,
    action_spans,
    bound_actions,
    merge_bindings,
    unbound_keys,
    with_lost_actions,
)
from gamerec_platform.steps.frame_tables.text_entry import typing_frames
from gamerec_platform.steps.scenes.marks import Scenes
from gamerec_platform.steps.stored import EVIDENCE, EVIDENCE_PREFIX, stored_clock, stored_logs
from gamerec_platform.store.outputs import Output, Result

BINNING_RULES = {
    "interval": "Row k describes the interval from frame k to frame k + 1. The last one lasts the median interval.",
    "latency": "A latency that the recording declares is applied to every event before it is binned.",
    "mouse": "Counts are summed over the interval, right and down positive, and never clamped. Scroll is up positive.",
    "keys": "`keys` and `buttons` are those held at the interval's end, sorted. They carry across segments.",
    "taps": "A press and a release inside one interval is in both the `_down` and the `_up` list, and is not held.",
    "auto_repeat": "A key-down of a key that is held, or one marked as a repeat, is no press. Nor is a "
    "release and a press at one moment.",
    "gamepad": "A stick or a trigger is its mean over the interval, right and up positive. Its buttons are like keys.",
    "focus": "Losing the focus releases every key and button.",
    "outside": "An event outside the video has a null frame. One before it still sets what is held at frame 0.",
    "pose": "Pose is the last sample of frame k, right-handed with z up. A frame without one is null.",
    "actions": "The supplier's own where it gives them; else those bound to what is held, pressed or pushed then.",
    "state": "Each game state field keeps its latest value from the frame at which it was logged.",
    "repair": "For a shift L, the stream's row k + L is moved to frame k. Frames left without data are null.",
    "absent": "What is absent, unread or not to be trusted is null, never zero or empty.",
}

# Bit i of `keys_mask` is set while MASK_KEYS[i] is held. Stored tables depend on this order: never change it.
MASK_KEYS = (
    *string.ascii_uppercase,
    *string.digits,
    *("SPACE", "TAB", "ESC", "ENTER", "BACKSPACE", "CAPSLOCK", "GRAVE"),
    *("LSHIFT", "RSHIFT", "SHIFT", "LCTRL", "RCTRL", "CTRL", "LALT", "RALT", "ALT"),
    *("ARROWUP", "ARROWDOWN", "ARROWLEFT", "ARROWRIGHT"),
    *(f"F{number}" for number in range(1, 9)),
)


# The state is put together only at the frames where some field changes.
_SNAPSHOTS = """
with latest as (
    select
        frame,
        field,
        arg_max(coalesce(to_json(value_text), to_json(if(isfinite(value), value, null)), 'null'), place) as value
    from records
    where frame is not null and field is not null
    group by all
),
changes as (
    from latest qualify value is distinct from lag(value) over (partition by field order by frame)
),
wanted as (
    from (select distinct frame from changes), (select distinct field from changes)
)
select wanted.frame, '{' || string_agg(to_json(field) || ':' || value, ',' order by field) || '}' as state
from wanted asof join changes using (field, frame)
group by wanted.frame
order by wanted.frame
"""


def carried_state(game_state: pa.Table, frames: int) -> pa.Array:
    """A JSON object for each frame; null before the first record."""
    if "value_text" not in game_state.column_names:
        game_state = game_state.append_column("value_text", pa.nulls(len(game_state), pa.string()))
    records = game_state.select(["frame", "field", "value", "value_text"])
    with connect() as db:
        db.register("records", records.append_column("place", pa.array(np.arange(len(records)))))
        snapshots = db.sql(_SNAPSHOTS).to_arrow_table()
    latest = np.searchsorted(snapshots["frame"].to_numpy(), np.arange(frames), side="right") - 1
    return snapshots["state"].take(pa.array(latest, mask=latest < 0))


def flag_scenes(
    picture: pa.Table | None, rows: pa.Table, telemetry: Mapping[str, pa.Table], bound: Collection[str], fps: float
) -> dict[str, pa.Array]:
    """Where text is typed; and the scenes too, if the audit is one from before they were marked."""
    if not len(rows):
        return {}
    if picture is None:
        return {"is_typing": typing_frames(pa.table({}), rows, bound, fps)}
    found = {"is_typing": typing_frames(picture, rows, bound, fps)}
    if rows["scene"].null_count == len(rows):
        found |= Scenes.of(picture, rows, telemetry, fps).columns()
    return found


def convert_tables(
    recording: RecordingInfo,
    clock: Clock,
    streams: Result,
    flags: pa.Table,
    repair: Repair,
    bindings: Bindings,
    is_partial: bool = False,
    picture: pa.Table | None = None,
) -> Result:
    """The result's facts are the conversion manifest."""
    session_id, rows = recording.session_id, repair.rows(streams.tables["rows"])
    if UNTRUSTED_INPUT in flags.column_names:
        rows = only_in(rows, INPUT_COLUMNS, ~np.asarray(flags[UNTRUSTED_INPUT]))
    if is_partial:
        rows = only_in(rows, (*INPUT_COLUMNS, *POSE_COLUMNS), np.asarray(flags["is_aligned"]))
    bindings = merge_bindings(recording.bindings, bindings)
    actions_from = "the supplier" if rows["actions"].null_count < len(rows) else None
    rows = renamed(with_lost_actions(rows, streams.facts["lost_keys"], bindings), ("actions",), action_name)
    telemetry = {
        name: _led_by_our_columns(name, streams.tables[name], session_id) for name in streams.facts["telemetry"]
    }
    columns = dict(zip(rows.column_names, rows.columns, strict=True)) | dict(
        zip(flags.column_names, flags.columns, strict=True)
    )
    columns["keys_mask"] = _keys_mask(rows["keys"])
    if bindings and not actions_from and streams.facts["has_input"]:
        columns["actions"], actions_from = bound_actions(rows, bindings), "bindings"
    if "game_state" in telemetry:
        columns["state"] = carried_state(telemetry["game_state"], len(rows))
    if (events := telemetry.get("game_events")) is not None:
        columns["event_kinds"] = gathered(len(rows), events["frame"].fill_null(-1).to_numpy(), events["kind"])
    frames = conform(FRAMES, columns | flag_scenes(picture, conform(FRAMES, columns), telemetry, bindings, clock.fps))
    played = without_typing(frames)
    pairs = [{"session_id": session_id, "key": key, "action": action} for key in bindings for action in bindings[key]]
    return Result(
        {
            "frames": frames,
            "input_events": _shifted_events(streams.packed("input_events"), repair.lags("input", clock.frames), clock),
            "action_spans": conform(ACTION_SPANS, action_spans(played), session_id=session_id),
            "key_bindings": pa.Table.from_pylist(pairs, KEY_BINDINGS),
            "findings": findings_table(session_id, unbound_keys(played, bindings)),
            **telemetry,
        },
        {
            "session_id": session_id,
            "binning_rules": BINNING_RULES,
            "keys_mask_bits": {key: bit for bit, key in enumerate(MASK_KEYS)},
            "shift_frames": repair.shifts,
            "repair": repair.facts().get("repair"),
            "actions_from": actions_from,
            "source_axes": streams.facts["source_axes"],
            "pixel_aspect": streams.facts["pixel_aspect"],
        },
    )


def _led_by_our_columns(name: str, table: pa.Table, session_id: str) -> pa.Table:
    ours = conform(
        {"game_events": GAME_EVENTS, "game_state": GAME_STATE}.get(name, TELEMETRY), table, session_id=session_id
    )
    for column in (column for column in table.column_names if column not in ours.column_names):
        ours = ours.append_column(column, table[column])
    return ours


def _keys_mask(keys: pa.ChunkedArray) -> pa.Array:
    rows, names = flattened(keys)
    bits = pc.index_in(names, pa.array(MASK_KEYS, TEXT)).fill_null(-1).to_numpy()
    mask = np.zeros(len(keys), np.uint64)
    np.bitwise_or.at(mask, rows[bits >= 0], np.uint64(1) << bits[bits >= 0].astype(np.uint64))
    return pa.array(mask, mask=np.asarray(pc.is_null(keys)) | uses_unplaced(keys))


def _shifted_events(events: PackedTable, lags: np.ndarray, clock: Clock) -> PackedTable:
    """An event goes where its row goes. One whose row is left out has no frame, and moves in time all the same."""
    if not lags.any():
        return events
    order = np.argsort(sources := np.arange(clock.frames) + lags, kind="stable")

    def shifted(part: pa.Table) -> pa.Table:
        frames = part["frame"].fill_null(-1).to_numpy()
        moved = order[np.searchsorted(sources[order], frames).clip(max=clock.frames - 1)]
        is_lost = (sources[moved] != frames) | (frames < 0)
        part = part.set_column(part.column_names.index("frame"), "frame", pa.array(moved, pa.int32(), mask=is_lost))
        return part.set_column(part.column_names.index("t_s"), "t_s", pc.subtract(part["t_s"], lags[moved] / clock.fps))

    return events.map(shifted)


def _run(inputs: Inputs) -> Result:
    clock, logs, flags = stored_clock(inputs[EVIDENCE]), stored_logs(inputs["streams"]), inputs[AUDIT].table("flags")
    repair, is_partial = Repair.of(inputs.verdict), inputs.verdict["sync_status"] == "partial"
    bindings, picture = inputs.settings.of_title.bindings, inputs[EVIDENCE].table(f"{EVIDENCE_PREFIX}picture")
    return convert_tables(inputs.recording, clock, logs, flags, repair, bindings, is_partial, picture)


def _previews(output: Output) -> dict[str, pa.Table]:
    frames = output.table("frames", ["frame", "t_s", "keys", "mouse_dx", "mouse_dy", "pos_x", "pos_y", "yaw_deg"])
    return {"preview": frames.slice(len(frames) // 2)}


STEP = Step[Inputs](
    name="frame_tables",
    version=5,
    description="A kept session's frames, events and telemetry, with any repair, and the conversion manifest.",
    needs=(EVIDENCE, "streams", AUDIT),
    takes="kept",
    settings=lambda inputs: (
        inputs.verdict["shifts"],
        inputs.verdict.get(UNTRUSTED_INPUT),
        inputs.settings.of_title.bindings,
        *(inputs.verdict[name] for name in ("repair", MISALIGNED_SPANS, PROOF) if name in inputs.verdict),
        *["partial"] * (inputs.verdict["sync_status"] == "partial"),
    ),
    writes={
        "frames": FRAMES,
        "input_events": INPUT_EVENTS,
        "game_events": GAME_EVENTS,
        "game_state": GAME_STATE,
        **{TELEMETRY_PREFIX + kind: TELEMETRY for kind in ("inventory", "quest", "ability", "gameclock", "annotation")},
        "action_spans": ACTION_SPANS,
        "key_bindings": KEY_BINDINGS,
        "findings": FINDINGS,
    },
    run=_run,
    previews=_previews,
)
