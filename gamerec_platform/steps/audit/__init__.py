"""The sync audit: it judges what the scan and the streams stored, and opens no source file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import DAMAGED_SPANS, MISALIGNED_SPANS, UNTRUSTED_INPUT, runs
from gamerec_platform.model.findings import DOUBTS, Code, Finding, findings_in, has_error
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import (
    AUDITED_STREAMS,
    AUDITS,
    CORRECTIONS,
    FILES,
    FINDINGS,
    FRAMES,
    GEOMETRY,
    KEPT,
    STREAM_VERDICTS,
    SYNC_SPANS,
    SYNC_WINDOWS,
    conform,
)
from gamerec_platform.model.settings import AuditSettings
from gamerec_platform.steps import AUDIT, Inputs, Step
from gamerec_platform.steps.audit.checks import (
    check_audio,
    check_counts,
    check_files,
    check_media,
    check_rate,
    check_sizes,
    damage,
    damaged_flags,
)
from gamerec_platform.steps.audit.flags import MAX_FINDINGS_A_KIND, describe_flags, flag_frames, missed_frames
from gamerec_platform.steps.audit.lag.estimate import Judgement, Tolerances
from gamerec_platform.steps.audit.lag.signals import logged_poses
from gamerec_platform.steps.audit.lag.stillness import find_jump
from gamerec_platform.steps.audit.measurement import Delivered, Measured, measure
from gamerec_platform.steps.audit.mending import Mended, Mender
from gamerec_platform.steps.audit.verdicts import StreamVerdict, added_up, aligned_frames, decide, reason_to_doubt
from gamerec_platform.steps.stored import EVIDENCE, TRACK_SIZE, scanned_clock, scanned_evidence
from gamerec_platform.store.outputs import Result

VERSION = 3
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
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow kept from reading the logs
    clock, evidence = scanned_clock(scan.tables, scan.facts), scanned_evidence(scan.tables)
    media, quick = scan.tables["media_files"].to_pylist(), scan.facts["quick"]
    hashes = {row["path"]: row["sha256"] for row in (*media, *streams.tables["hashes"].to_pylist())}
    findings = [
        *recording.findings,
        *check_files(recording.files, hashes),
        *_few(check_media(media)),
        *check_sizes(scan.tables),
        *findings_in(streams.tables["findings"]),
        *check_counts(recording, media, streams.facts["row_counts"], clock),
        *check_rate(recording, clock),
        *check_audio(recording, media, clock),
    ]
    has = {"depth": bool(recording.present("depth"))} | {s: streams.facts[f"has_{s}"] for s in AUDITED_STREAMS[1:]}
    summary = _description(recording, scan, streams.facts, clock)
    delivered = Delivered(
        evidence,
        conform(FRAMES, streams.tables["rows"]),  # an earlier release stored fewer columns
        scan.facts.get("evidence_fps", clock.fps),
        [stream for stream in AUDITED_STREAMS if has[stream] and (stream != "depth" or "depth" in evidence)],
        _lens(summary),
        summary.get("width", 1) / summary.get("height", 1),
        recording.depth,
        bool(summary["depth_has_scale"] and summary["pose_is_metric"] and not is_depth_relative),
    )
    tolerances = Tolerances(**settings.model_dump())

    def measure_with(repair: Repair) -> Measured:
        found = measure(delivered, tolerances, repair)
        verdicts = {
            name: StreamVerdict(name, clock.frames) for name in ("video", *filter(has.get, has))
        } | found.streams
        for name in verdicts.keys() & {"video", "depth"}:
            verdicts[name] = verdicts[name].with_faults(
                damage(scan.tables, name, clock, repair.lags(name, clock.frames))
            )
        return replace(found, streams=added_up(verdicts, clock.edges_s, settings.slip_s))

    mended = Mended(measure_with(Repair()))
    is_mendable = not quick and not has_error(findings)  # a quick audit cannot know that a lag is constant
    if repair and is_mendable:
        mender = Mender(delivered, tolerances, measure_with, bool(summary["pose_is_metric"]), salvage)
        mended = mender.mend(mended.measured)
    measured, done, verdicts = mended.measured, mended.repair, dict(mended.measured.streams)
    if untrusted := _untrusted_input(mended, streams, evidence["picture"], clock):
        has["input"] = bool(untrusted.start_frame)
    if "input" in verdicts:
        is_doubted = any(finding.code == Code.CLOCK_JUMP and "input" in finding.message for finding in findings)
        new = [untrusted] if untrusted and untrusted not in verdicts["input"].findings else []
        verdicts["input"] = verdicts["input"].judged([Judgement([], new, bool(new) or is_doubted)])
    if "tracks" not in evidence and has["pose"]:
        findings.append(Finding("warning", Code.OLD_EVIDENCE, f"Not all is checked: {DOUBTS[Code.OLD_EVIDENCE]}."))
    findings += [*mended.findings, *measured.findings, *(f for each in verdicts.values() for f in each.findings)]
    findings += _few(fault.finding for each in verdicts.values() for fault in each.faults)

    aligned = aligned_frames(verdicts, clock.frames)
    aligned_s = float(np.diff(clock.edges_s) @ aligned)
    status, reasons = decide(findings, verdicts, quick)
    is_sound_elsewhere = is_mendable and aligned_s >= settings.slip_s and not reason_to_doubt(findings, verdicts)
    if salvage and is_sound_elsewhere and (status == "withheld" or done.stretches):
        message = f"Only its aligned spans are kept: {aligned_s:.1f} s of {clock.edges_s[-1]:.1f} s."
        status, reasons = "partial", [Finding("warning", Code.SALVAGED, message)]

    repaired_rows = done.rows(delivered.rows)
    flags = flag_frames(evidence["picture"], repaired_rows, clock, recording.has_constant_rate)
    decoded = np.asarray(pc.is_valid(flags["is_black"]))
    more = {
        "is_damaged": damaged_flags(scan.tables, decoded, done.lags("depth", clock.frames)),
        "is_aligned": pa.array(aligned),
        "is_zoomed": pa.nulls(clock.frames, pa.bool_()) if measured.zoomed is None else pa.array(measured.zoomed),
    } | ({UNTRUSTED_INPUT: pa.array(np.arange(clock.frames) >= (untrusted.start_frame or 0))} if untrusted else {})
    flags = pa.table(dict(zip(flags.column_names, flags.columns, strict=True)) | more)
    findings = sorted([*findings, *reasons, *describe_flags(flags, clock)], key=lambda f: SEVERITIES.index(f.severity))

    geometry = [_geometry(measured, summary)] if has["depth"] or has["pose"] or delivered.lens else []
    summary |= _outcome(mended, summary, geometry) | {f"has_{name}": has[name] for name in has}
    summary |= {"sync_status": status, "audit_mode": "quick" if quick else "full", "aligned_s": aligned_s}
    repeats = missed_frames(evidence["picture"], logged_poses(repaired_rows, len(evidence["picture"])))
    summary["declared_duplicate_frames"] = pc.sum(delivered.rows["is_duplicate"]).as_py() or None
    summary["measured_duplicate_frames"] = None if quick or not clock.frames else int(repeats.sum())
    summary["audit_version"] = VERSION if "tracks" in evidence else VERSION - 1
    present = [verdict for name, verdict in verdicts.items() if has.get(name, True)]
    distinct = {file.path: file for file in recording.files if file.is_present}  # one depth map may serve two frames
    rows: dict[str, Iterable[dict[str, Any]]] = {
        "audits": [summary],
        "findings": map(asdict, findings),
        "sync_windows": ({"stream": name} | asdict(w) for name, verdict in verdicts.items() for w in verdict.windows),
        "stream_verdicts": (vars(verdict) | {"status": verdict.status} for verdict in present),
        "sync_spans": (span for verdict in present for span in verdict.spans()),
        "geometry": geometry,
        "corrections": mended.corrections,
        "files": (file.model_dump() | {"sha256": hashes[path]} for path, file in distinct.items()),
    }
    named, damaged = {"session_id": recording.session_id}, np.asarray(flags["is_damaged"].fill_null(False))
    return Result(
        {name: pa.Table.from_pylist([named | row for row in rows[name]], WRITES[name]) for name in rows}
        | {"flags": flags},
        {"sync_status": status, "is_kept": status in KEPT, **done.facts()}
        | ({} if aligned.all() else {MISALIGNED_SPANS: runs(~aligned).tolist()})
        | ({DAMAGED_SPANS: runs(damaged).tolist()} if damaged.any() else {})
        | ({UNTRUSTED_INPUT: untrusted.start_frame} if untrusted else {}),
    )


def _few(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Of each kind: `sync_spans` has every span, and a folder of images may share one fault."""
    counts = Counter[tuple[str, str]]()
    for finding in findings:
        counts[finding.code, finding.severity] += 1
        if counts[finding.code, finding.severity] <= MAX_FINDINGS_A_KIND:
            yield finding


def _untrusted_input(mended: Mended, streams: Result, picture: pa.Table, clock: Clock) -> Finding | None:
    """The finding from whose start on the picture shows that the log is not what the player did."""
    if (verdict := mended.measured.streams.get("input")) is None:
        return None
    is_jump_known = pc.any(pc.equal(streams.tables["findings"]["code"], Code.CLOCK_JUMP)).as_py()
    unread = next((finding for finding in verdict.findings if finding.code == Code.INPUT_UNREAD), None)
    if unread or is_jump_known or mended.repair.lags("input", clock.frames).any() or clock.frames < 2:
        return unread
    return find_jump(streams.tables["input_events"], verdict.windows, verdict.all_findings, picture, clock)


def _lens(summary: Mapping[str, Any]) -> tuple[float, float, float, float] | None:
    if "fx" not in summary:
        return None
    width, height = summary["width"], summary["height"]
    return summary["fx"] / width, summary["fy"] / height, summary["cx"] / width, summary["cy"] / height


def _geometry(measured: Measured, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The ratios are to what was declared, also after a repair."""
    faults = [fault for verdict in measured.streams.values() for fault in verdict.faults]
    causes = [fault.cause for fault in faults if fault.cause and fault.finding.severity == "error"]
    found, across = measured.geometry, summary.get("width", 0) / TRACK_SIZE[0]
    row: dict[str, Any] = {
        "status": "wrong" if causes else "consistent" if found and found.is_explained else "unmeasured",
        "cause": min(causes, key=lambda cause: cause == "unnamed", default=None),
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
    columns |= {name: summary[name] * repair.correction.focal_ratio for name in ("fx", "fy") if name in summary}
    if repair.correction.depth_is_inverse or any(f.code == Code.DEPTH_SCALE_DIFFERS for f in measured.findings):
        columns["depth_has_scale"] = False
    is_scaled = any(row["cause"] == "depth_scale" for row in mended.corrections)
    return columns | {"repaired": bool(repair), "depth_was_scaled": is_scaled}


def _description(recording: RecordingInfo, scan: Result, logs: Mapping[str, Any], clock: Clock) -> dict[str, Any]:
    media = scan.tables["media_files"].to_pylist()
    columns = {
        "has_audio": any(file["has_audio"] for file in media if file["stream"] in ("video", "audio")),
        "depth_has_scale": recording.depth and recording.depth.has_scale and not logs["depth_is_relative"],
        "pose_is_metric": logs["pose_is_metric"],
        "source_axes": logs["source_axes"],
    }
    if not clock.frames:
        return columns
    shown = scan.tables["sizes"].to_pylist() if "sizes" in scan.tables else []  # a header gives it before any turn
    video = next(file for file in (*shown, *media) if file["stream"] == "video" and file.get("frames", True))
    width, height = video["width"], video["height"]
    columns |= {
        "fps": clock.fps,
        "frames": clock.frames,
        "duration_s": clock.edges_s[-1],
        "width": width,
        "height": height,
    }
    if lens := logs["intrinsics"]:
        across, down = width / (lens["width"] or width), height / (lens["height"] or height)
        columns |= {
            "fx": lens["fx"] * across,
            "cx": lens["cx"] * across,
            "fy": lens["fy"] * down,
            "cy": lens["cy"] * down,
        }
    return columns


def _run(inputs: Inputs) -> Result:
    scan, streams = inputs[EVIDENCE].read(), inputs["streams"].read()
    record, settings = inputs.record, inputs.settings
    is_relative = bool(settings.of_title.relative_depth)
    return audit_session(inputs.recording, scan, streams, settings.audit, record.repair, record.salvage, is_relative)


def _settings(inputs: Inputs) -> object:
    """What came later counts only where it is set, so that an earlier audit is still known by its key."""
    later = {"salvage": inputs.record.salvage, "relative": inputs.settings.of_title.relative_depth}
    return (inputs.settings.audit, inputs.record.repair, *filter(later.get, later))


STEP = Step(
    name=AUDIT,
    version=VERSION,
    description="The verdict: hashes, counts, and each stream's lag and geometry as measured from the pixels.",
    needs=(EVIDENCE, "streams"),
    settings=_settings,
    writes=WRITES,
    run=_run,
    previews=lambda output: {"findings": output.table("findings", ["severity", "code", "message"])},
)
