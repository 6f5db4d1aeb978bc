"""Put the binned logs, the audit's flags and its repair together."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.columns import INPUT_COLUMNS, UNTRUSTED_INPUT, flattened, gathered, masked, shifted
from gamerec_platform.findings import findings_table
from gamerec_platform.scanned import EVIDENCE, stored_clock
from gamerec_platform.schemas import TEXT, conform
from gamerec_platform.schemas.session_tables import (
    ACTION_SPANS,
    FINDINGS,
    FRAMES,
    GAME_EVENTS,
    GAME_STATE,
    INPUT_EVENTS,
    KEY_BINDINGS,
    TELEMETRY,
)
from gamerec_platform.session import Clock, Recording
from gamerec_platform.steps import AUDIT, Inputs, Step
from gamerec_platform.store.outputs import Output, Result
from gamerec_platform.tables.actions import Bindings, action_spans, bound_actions, merge_bindings, unbound_keys
from gamerec_platform.tables.game_state import carried_state
from gamerec_platform.tables.rules import BINNING_RULES, MASK_KEYS


def convert_tables(
    recording: Recording, clock: Clock, streams: Result, flags: pa.Table, shifts: Mapping[str, int], bindings: Bindings
) -> Result:
    """The result's facts are the conversion manifest."""
    session_id, rows = recording.session_id, shifted(streams.tables["rows"], shifts)
    if UNTRUSTED_INPUT in flags.column_names:
        for name in INPUT_COLUMNS:
            trusted = masked(rows[name], ~np.asarray(flags[UNTRUSTED_INPUT]))
            rows = rows.set_column(rows.column_names.index(name), name, trusted)
    bindings = merge_bindings(recording.bindings, bindings)
    telemetry = {
        name: _led_by_our_columns(name, streams.tables[name], session_id) for name in streams.facts["telemetry"]
    }
    columns = dict(zip(rows.column_names, rows.columns, strict=True)) | dict(
        zip(flags.column_names, flags.columns, strict=True)
    )
    columns["keys_mask"] = _keys_mask(rows["keys"])
    actions_from = "the supplier" if rows["actions"].null_count < len(rows) else None
    if bindings and not actions_from and streams.facts["has_input"]:
        columns["actions"], actions_from = bound_actions(rows, bindings), "bindings"
    if "game_state" in telemetry:
        columns["state"] = carried_state(telemetry["game_state"], len(rows))
    if (events := telemetry.get("game_events")) is not None:
        columns["event_kinds"] = gathered(len(rows), events["frame"].fill_null(-1).to_numpy(), events["kind"])
    frames = conform(FRAMES, columns)
    pairs = [{"session_id": session_id, "key": key, "action": action} for key in bindings for action in bindings[key]]
    return Result(
        {
            "frames": frames,
            "input_events": _shifted_events(streams.tables["input_events"], shifts.get("input", 0), clock),
            "action_spans": conform(ACTION_SPANS, action_spans(frames), session_id=session_id),
            "key_bindings": pa.Table.from_pylist(pairs, KEY_BINDINGS),
            "findings": findings_table(session_id, unbound_keys(rows, bindings)),
            **telemetry,
        },
        {
            "session_id": session_id,
            "binning_rules": BINNING_RULES,
            "keys_mask_bits": {key: bit for bit, key in enumerate(MASK_KEYS)},
            "shift_frames": dict(shifts),
            "actions_from": actions_from,
            "source_axes": streams.facts["source_axes"],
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
    return pa.array(mask, mask=np.asarray(pc.is_null(keys)))


def _shifted_events(events: pa.Table, lag: int, clock: Clock) -> pa.Table:
    if not lag:
        return events
    frames = pc.subtract(events["frame"], pa.scalar(lag, pa.int32()))
    frames = pc.if_else(pc.and_(pc.greater_equal(frames, 0), pc.less(frames, clock.frames)), frames, None)
    events = events.set_column(events.column_names.index("frame"), "frame", frames)
    return events.set_column(events.column_names.index("t_s"), "t_s", pc.subtract(events["t_s"], lag / clock.fps))


def _run(inputs: Inputs) -> Result:
    clock, logs, flags = stored_clock(inputs[EVIDENCE]), inputs["streams"].read(), inputs[AUDIT].table("flags")
    shifts, bindings = inputs.verdict["shifts"], inputs.settings.of_title.bindings
    return convert_tables(inputs.recording, clock, logs, flags, shifts, bindings)


def _previews(output: Output) -> dict[str, pa.Table]:
    frames = output.table("frames", ["frame", "t_s", "keys", "mouse_dx", "mouse_dy", "pos_x", "pos_y", "yaw_deg"])
    return {"preview": frames.slice(len(frames) // 2)}


STEP = Step(
    name="frame_tables",
    version=1,
    description="A kept session's frames, events and telemetry, with any repair, and the conversion manifest.",
    needs=(EVIDENCE, "streams", AUDIT),
    takes="kept",
    settings=lambda inputs: (
        inputs.verdict["shifts"],
        inputs.verdict.get(UNTRUSTED_INPUT),
        inputs.settings.of_title.bindings,
    ),
    writes={
        "frames": FRAMES,
        "input_events": INPUT_EVENTS,
        "game_events": GAME_EVENTS,
        "game_state": GAME_STATE,
        "action_spans": ACTION_SPANS,
        "key_bindings": KEY_BINDINGS,
        "findings": FINDINGS,
    },
    run=_run,
    previews=_previews,
)
