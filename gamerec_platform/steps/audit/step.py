"""The audit as a step: run the checks and the judging, and write their results as tables."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import (
    DAMAGED_SPANS,
    MISALIGNED_SPANS,
    PROOF,
    UNTRUSTED_INPUT,
    declared_zooms,
    logged_poses,
    runs,
)
from gamerec_platform.model.findings import CAUSES, DOUBTS, Code, Finding, findings_in
from gamerec_platform.model.memory import FRAME_BYTES, make_room
from gamerec_platform.model.recording import AUDIO, Clock, RecordingInfo
from gamerec_platform.model.schemas import (
    AUDITED_STREAMS,
    AUDITS,
    CORRECTIONS,
    FILES,
    FINDINGS,
    GEOMETRY,
    KEPT,
    STREAM_VERDICTS,
    SYNC_SPANS,
    SYNC_WINDOWS,
)
from gamerec_platform.model.settings import AuditSettings
from gamerec_platform.steps.audit import checks
from gamerec_platform.steps.audit.delivery import audited_logs, delivered_by, description, streams_of
from gamerec_platform.steps.audit.flags import describe_flags, flag_frames, missed_frames
from gamerec_platform.steps.audit.judging import Judged, few, judge
from gamerec_platform.steps.audit.measurement import Measured
from gamerec_platform.steps.audit.mending import Mended
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.others.judging import OtherStreams, export_facts
from gamerec_platform.steps.audit.others.verdict import OtherOptions, OtherVerdict
from gamerec_platform.steps.audit.verdicts import StreamVerdict
from gamerec_platform.steps.declaration import AUDIT, Inputs, Step
from gamerec_platform.steps.stored import EVIDENCE, scanned_evidence, stored_clock
from gamerec_platform.steps.tracks import TRACK_SIZE
from gamerec_platform.store.outputs import Result, fingerprint

VERSION = 5
OF_ROWS = ("pose_leap", "depth_blank")  # These causes are of single frames, so any other comes first.
LENS = ("fx", "fy", "cx", "cy")
SEVERITIES = ("error", "warning", "info")
WRITES = {
    "audits": AUDITS,
    "findings": FINDINGS,
    "sync_windows": SYNC_WINDOWS,
    "stream_verdicts": STREAM_VERDICTS,
    "sync_spans": SYNC_SPANS,
    "geometry": GEOMETRY,
    "corrections": CORRECTIONS,
    "files": FILES,
}


def audit_session(
    recording: RecordingInfo,
    scan: Result,
    streams: Result,
    settings: AuditSettings,
    repair: bool,
    salvage: bool = False,
    is_depth_relative: bool = False,
) -> Result:
    clock, evidence = stored_clock(scan), scanned_evidence(scan.tables)
    media, quick = scan.tables["media_files"].to_pylist(), scan.facts["quick"]
    hashes = {row["path"]: row["sha256"] for row in (*media, *streams.tables["hashes"].to_pylist())}
    findings = [
        *recording.findings,
        *checks.check_files(recording.files, hashes),
        *few(checks.check_media(media)),
        *checks.check_sizes(scan.tables["sizes"]),
        *findings_in(streams.tables["findings"]),
        *checks.check_counts(recording, media, streams.facts["row_counts"], clock),
        *checks.check_rate(recording, clock),
        *checks.check_audio(recording, media, clock),
    ]
    has = streams_of(recording, streams)
    if any(has.get(stream) for stream in scan.facts["unchecked"]):
        findings.append(Finding("warning", Code.OLD_EVIDENCE, f"Not all is checked: {DOUBTS[Code.OLD_EVIDENCE]}."))
    summary = description(recording, scan, streams.facts, clock)
    delivered = delivered_by(recording, scan, streams, is_depth_relative)
    make_room(clock.frames * FRAME_BYTES)
    options = Options(**settings.model_dump())
    judged = judge(delivered, options, findings, repair, salvage, quick)
    make_room(clock.frames * FRAME_BYTES)
    other_streams = OtherStreams(delivered, judged, options, OtherOptions())
    names = [AUDIO, *recording.renditions] if summary["has_audio"] else list(recording.renditions)
    others = list(other_streams.verdicts(names, summary["source_axes"]))
    status, mended, untrusted_from = judged.status, judged.mended, judged.untrusted_from
    measured, done, aligned = mended.measured, mended.repair, judged.is_aligned
    has["input"] &= untrusted_from != 0

    repaired_rows, lengths_s = done.rows(delivered.rows), np.diff(clock.edges_s)
    flags = _flags(judged, scan, repaired_rows, clock, recording.has_constant_rate)
    findings = [*judged.findings, *(f for each in others for f in (*each.faults, *each.findings))]
    findings = sorted([*findings, *describe_flags(flags, clock)], key=lambda f: SEVERITIES.index(f.severity))
    geometry = [_geometry(measured, summary)] if has["depth"] or has["pose"] or delivered.lens else []
    summary |= _outcome(mended, summary, geometry) | {f"has_{name}": has[name] for name in has}
    summary |= {"sync_status": status, "audit_mode": "quick" if quick else "full", "audit_version": VERSION}
    summary |= {"aligned_s": lengths_s @ aligned, "proved_s": None if quick else lengths_s @ judged.is_proved}
    repeats = missed_frames(evidence["picture"], logged_poses(repaired_rows, len(evidence["picture"])))
    summary["declared_duplicate_frames"] = pc.sum(delivered.rows["is_duplicate"]).as_py() or None
    summary["measured_duplicate_frames"] = None if quick or not clock.frames else int(repeats.sum())
    unread = {name: StreamVerdict(name, np.zeros(clock.frames, bool)) for name in ("video", *filter(has.get, has))}
    present = [verdict for name, verdict in (unread | measured.streams).items() if has.get(name, True)]
    verdicts: list[StreamVerdict | OtherVerdict] = [*present, *others]
    distinct = {file.path: file for file in recording.files if file.is_present}  # one depth map may serve two frames
    rows: dict[str, Iterable[dict[str, Any]]] = {
        "audits": [summary],
        "findings": map(asdict, findings),
        "sync_windows": ({"stream": each.stream} | asdict(window) for each in present for window in each.windows),
        "stream_verdicts": (vars(verdict) | {"status": verdict.status} for verdict in verdicts),
        "sync_spans": (span for verdict in present for span in verdict.spans()),
        "geometry": geometry,
        "corrections": mended.corrections,
        "files": (file.model_dump() | {"sha256": hashes[path]} for path, file in distinct.items()),
    }
    named, damaged = {"session_id": recording.session_id}, np.asarray(flags["is_damaged"].fill_null(False))
    return Result(
        {name: pa.Table.from_pylist([named | row for row in rows[name]], WRITES[name]) for name in rows}
        | {"flags": flags},
        {"sync_status": status, "is_kept": status in KEPT, **done.facts(), **export_facts(others)}
        | ({} if aligned.all() else {MISALIGNED_SPANS: runs(~aligned).tolist()})
        | ({DAMAGED_SPANS: runs(damaged).tolist()} if damaged.any() else {})
        | ({} if untrusted_from is None else {UNTRUSTED_INPUT: untrusted_from})
        | ({PROOF: fingerprint(runs(judged.is_proved).tolist())} if judged.is_proved.any() else {}),
    )


def _flags(judged: Judged, scan: Result, rows: pa.Table, clock: Clock, has_constant_rate: bool) -> pa.Table:
    """The audit's columns of FRAMES."""
    measured, unknown = judged.mended.measured, pa.nulls(clock.frames, pa.bool_())
    flags = flag_frames(scanned_evidence(scan.tables)["picture"], rows, measured.cuts, clock, has_constant_rate)
    depth_lags = judged.mended.repair.lags("depth", clock.frames)
    columns = dict(zip(flags.column_names, flags.columns, strict=True)) | measured.scenes.columns()
    columns["is_damaged"] = checks.damaged_flags(scan, measured.scenes.is_seen, depth_lags)
    columns["is_aligned"] = pa.array(judged.is_aligned)
    columns["is_proved"] = unknown if scan.facts["quick"] else pa.array(judged.is_proved)
    zoomed = np.where(declared_zooms(rows), 1, np.nan if measured.zoomed is None else measured.zoomed)
    columns["is_zoomed"] = pa.array(zoomed == 1, mask=np.isnan(zoomed))
    if judged.untrusted_from is not None:
        columns[UNTRUSTED_INPUT] = pa.array(np.arange(clock.frames) >= judged.untrusted_from)
    return pa.table(columns)


def _geometry(measured: Measured, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The ratios are to what was declared, also after a repair."""
    faults = [fault for verdict in measured.streams.values() for fault in verdict.faults]
    faults = [fault for fault in faults if fault.cause in CAUSES and fault.finding.severity == "error"]
    causes = [fault.cause for fault in sorted(faults, key=lambda f: (f.cause in OF_ROWS, f.cause == "unnamed"))]
    found, across = measured.geometry, summary.get("width", 0) / TRACK_SIZE[0]
    row: dict[str, Any] = {
        "status": "wrong" if causes else "consistent" if found and found.is_explained else "unmeasured",
        "cause": next(iter(causes), None),
    }
    if found and found.reprojection_px:
        row["reprojection_px"] = found.reprojection_px * across
    if found and (focal := found.focal_ratio):
        row["focal_px"] = focal.value * found.camera.focal[0] * across
        row |= {"focal_ratio": focal.value, "focal_ratio_error": focal.error} if "fx" in summary else {}
    if found and (scale := found.depth_scale):
        row |= {"depth_scale": scale.value, "depth_scale_error": scale.error}
    return row


def _outcome(mended: Mended, summary: Mapping[str, Any], geometry: list[dict[str, Any]]) -> dict[str, Any]:
    repair, measured = mended.repair, mended.measured
    columns: dict[str, Any] = {f"{stream}_shift_frames": repair.shifts.get(stream, 0) for stream in AUDITED_STREAMS}
    for stream, verdict in measured.streams.items():
        columns |= {f"{stream}_lag_frames": verdict.lag_frames, f"{stream}_measured_share": verdict.measured_share}
    columns |= {f"geometry_{name}": row[name] for row in geometry for name in ("status", "cause")}
    if "fx" in summary:
        fx, fy, cx, cy = (summary[name] for name in LENS)
        lens = repair.correction.lens(fx, fy, cx, cy, (summary["width"], summary["height"]))
        columns |= dict(zip(LENS, lens, strict=True))
    if repair.correction.loses_scale or any(f.code == Code.DEPTH_SCALE_DIFFERS for f in measured.findings):
        columns["depth_has_scale"] = False
    is_scaled = any(row["cause"] == "depth_scale" for row in mended.corrections)
    return columns | {"repaired": bool(repair), "depth_was_scaled": is_scaled}


def _run(inputs: Inputs) -> Result:
    streams, scan = audited_logs(inputs["streams"]), inputs[EVIDENCE].read()
    record, settings = inputs.record, inputs.settings
    is_relative = bool(settings.of_title.relative_depth)
    return audit_session(inputs.recording, scan, streams, settings.audit, record.repair, record.salvage, is_relative)


def _settings(inputs: Inputs) -> object:
    """What came later counts only where it is set, so that an earlier audit is still known by its key."""
    later = {"salvage": inputs.record.salvage, "relative": inputs.settings.of_title.relative_depth}
    return (inputs.settings.audit, inputs.record.repair, *filter(later.get, later))


STEP = Step[Inputs](
    name=AUDIT,
    version=VERSION,
    description="The verdict: hashes, counts, and each stream's lag and geometry as measured from the pixels.",
    needs=(EVIDENCE, "streams"),
    settings=_settings,
    writes=WRITES,
    run=_run,
    previews=lambda output: {"findings": output.table("findings", ["severity", "code", "message"])},
)
