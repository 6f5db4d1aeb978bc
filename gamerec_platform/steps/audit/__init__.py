"""The sync audit: it judges what the scan and the streams stored, and opens no source file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import UNTRUSTED_INPUT, shifted
from gamerec_platform.model.findings import DOUBTS, Code, Finding, findings_in, findings_table, has_error
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.schemas import AUDITED_STREAMS, AUDITS, FILES, FINDINGS, SYNC_WINDOWS
from gamerec_platform.model.settings import AuditSettings
from gamerec_platform.steps import AUDIT, Inputs, Step
from gamerec_platform.steps.audit.checks import (
    check_audio,
    check_counts,
    check_damage,
    check_files,
    check_media,
    check_rate,
    check_sizes,
    damaged_flags,
)
from gamerec_platform.steps.audit.flags import describe_flags, flag_frames
from gamerec_platform.steps.audit.lag import measure
from gamerec_platform.steps.audit.lag.estimate import StreamSync, Tolerances, lag_text
from gamerec_platform.steps.audit.lag.stillness import find_jump
from gamerec_platform.steps.stored import EVIDENCE, scanned_clock, scanned_evidence
from gamerec_platform.store.outputs import Result


def decide(findings: Sequence[Finding], syncs: Mapping[str, StreamSync], quick: bool) -> tuple[str, list[Finding]]:
    """The verdict, and for `unverified` a finding that says why."""
    errors = {finding.code for finding in findings if finding.severity == "error"}
    if errors:
        return ("unreadable" if errors == {Code.UNREADABLE} else "withheld"), []
    deciding = ["depth"] if "depth" in syncs else list(syncs)
    if doubts := sorted({DOUBTS[f.code] for f in findings if f.code in DOUBTS and f.severity == "warning"}):
        reason = "; ".join(doubts)
    elif unmatched := [stream for stream, sync in syncs.items() if sync.matches_nowhere]:
        reason = f"part or all of the {' and the '.join(unmatched)} stream could not be matched to the picture"
    elif not syncs:
        reason = "it has no depth, pose or input to hold against the picture"
    elif all(syncs[stream].lag_frames is None for stream in deciding):
        reason = f"there is too little signal to measure the lag of {' or '.join(deciding)}"
    elif quick:
        return "unverified", [
            Finding("warning", Code.QUICK_AUDIT, "Not certified: a quick audit can miss a short slip.")
        ]
    else:
        return "certified", []
    return "unverified", [Finding("warning", Code.NOT_VERIFIED, f"Not certified: {reason}.")]


# Remove a constant lag from the derived tables, if a second audit then finds nothing wrong.
Syncs = dict[str, StreamSync]


@dataclass(frozen=True)
class Repair:
    shifts: dict[str, int]
    syncs: Syncs
    findings: list[Finding]


def try_repair(syncs: Syncs, measure_shifted: Callable[[Mapping[str, int]], Syncs], fps: float) -> Repair:
    faulty = {stream: sync.constant_lag for stream, sync in syncs.items() if has_error(sync.findings)}
    shifts = {stream: lag for stream, lag in faulty.items() if lag}
    if not faulty:
        return Repair({}, syncs, [])
    if shifts == faulty:
        again = measure_shifted(shifts)
        mended = all(again[stream].lag_frames == 0 and not again[stream].matches_nowhere for stream in shifts)
        if mended and not any(has_error(sync.findings) for sync in again.values()):
            return Repair(shifts, again, [_repaired(stream, lag, fps) for stream, lag in shifts.items()])
    return Repair(
        {}, syncs, [Finding("info", Code.NOT_REPAIRED, "No repair was made: no one shift of a stream mends it.")]
    )


def _repaired(stream: str, lag: int, fps: float) -> Finding:
    message = (
        f"The {stream} stream was delivered {lag_text(lag, fps)}, and is shifted in the derived tables. "
        "The source files are still misaligned."
    )
    return Finding("warning", Code.REPAIRED, message)


# Put the checks together into a session's verdict, findings and lag windows.
KEPT = ("certified", "unverified")
SEVERITIES = ("error", "warning", "info")


def audit_session(
    recording: RecordingInfo, scan: Result, streams: Result, settings: AuditSettings, repair: bool
) -> Result:
    clock, evidence = scanned_clock(scan.tables, scan.facts), scanned_evidence(scan.tables)
    media, rows, quick = scan.tables["media_files"].to_pylist(), streams.tables["rows"], scan.facts["quick"]
    hashes = {row["path"]: row["sha256"] for row in (*media, *streams.tables["hashes"].to_pylist())}
    findings = [
        *recording.findings,
        *check_files(recording.files, hashes),
        *check_media(media),
        *check_damage(scan.tables, clock, settings.slip_s),
        *check_sizes(scan.tables),
        *findings_in(streams.tables["findings"]),
        *check_counts(recording, media, streams.facts["row_counts"], clock),
        *check_rate(recording, clock),
        *check_audio(recording, media, clock),
    ]
    has = {
        "depth": bool(recording.present("depth")),
        **{name: streams.facts[f"has_{name}"] for name in AUDITED_STREAMS[1:]},
    }

    def measure_shifted(shifts: Mapping[str, int]) -> Syncs:
        present = [stream for stream in AUDITED_STREAMS if has[stream] and (stream != "depth" or "depth" in evidence)]
        fps = scan.facts["evidence_fps"] if "depth" in evidence else clock.fps
        tolerances = Tolerances(**settings.model_dump())
        return measure(evidence, shifted(rows, shifts), fps, present, tolerances, shifts.get("depth", 0))

    outcome = Repair({}, measure_shifted({}), [])
    # A quick audit cannot know that a lag is constant.
    if repair and not quick and not has_error(findings):
        outcome = try_repair(outcome.syncs, measure_shifted, clock.fps)
    flags = flag_frames(evidence["picture"], shifted(rows, outcome.shifts), clock, recording.has_constant_rate)
    findings += [*outcome.findings, *(finding for sync in outcome.syncs.values() for finding in sync.findings)]
    decoded = np.asarray(pc.is_valid(flags["is_black"]))
    flags = flags.append_column("is_damaged", damaged_flags(scan.tables, decoded, outcome.shifts.get("depth", 0)))
    untrusted = _untrusted_input(outcome, streams, evidence["picture"], clock)
    if untrusted:
        findings += [untrusted] * (untrusted not in findings)
        flags = flags.append_column(UNTRUSTED_INPUT, pa.array(np.arange(clock.frames) >= (untrusted.start_frame or 0)))
        has["input"] = bool(untrusted.start_frame)
    status, reasons = decide(findings, outcome.syncs, quick)
    findings = sorted([*findings, *reasons, *describe_flags(flags, clock)], key=lambda f: SEVERITIES.index(f.severity))

    named = {"session_id": recording.session_id}
    summary = named | {"sync_status": status, "audit_mode": "quick" if quick else "full"}
    summary |= (
        _description(recording, scan, streams.facts, clock)
        | _lags(outcome)
        | {f"has_{name}": has[name] for name in has}
    )
    windows = [named | {"stream": stream} | asdict(w) for stream, sync in outcome.syncs.items() for w in sync.windows]
    files = [named | file.model_dump() | {"sha256": hashes[file.path]} for file in recording.files if file.is_present]
    return Result(
        {
            "audits": pa.Table.from_pylist([summary], AUDITS),
            "findings": findings_table(recording.session_id, findings),
            "sync_windows": pa.Table.from_pylist(windows, SYNC_WINDOWS),
            "files": pa.Table.from_pylist(files, FILES),
            "flags": flags,
        },
        {"sync_status": status, "is_kept": status in KEPT, "shifts": outcome.shifts}
        | ({UNTRUSTED_INPUT: untrusted.start_frame} if untrusted else {}),
    )


def _untrusted_input(outcome: Repair, streams: Result, picture: pa.Table, clock: Clock) -> Finding | None:
    """The finding from whose start on the picture shows that the log is not what the player did."""
    if (sync := outcome.syncs.get("input")) is None:
        return None
    is_jump_known = pc.any(pc.equal(streams.tables["findings"]["code"], Code.CLOCK_JUMP)).as_py()
    unread = next((finding for finding in sync.findings if finding.code == Code.INPUT_UNREAD), None)
    if unread or is_jump_known or outcome.shifts.get("input") or clock.frames < 2:
        return unread
    return find_jump(streams.tables["input_events"], sync, picture, clock)


def _lags(outcome: Repair) -> dict[str, Any]:
    columns: dict[str, Any] = {f"{stream}_shift_frames": outcome.shifts.get(stream, 0) for stream in AUDITED_STREAMS}
    for stream, sync in outcome.syncs.items():
        columns |= {f"{stream}_lag_frames": sync.lag_frames, f"{stream}_measured_share": sync.measured_share}
    return columns | {"repaired": bool(outcome.shifts)}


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
    return audit_session(inputs.recording, scan, streams, inputs.settings.audit, inputs.record.repair)


STEP = Step(
    name=AUDIT,
    version=2,
    description="The verdict: hashes, counts, and the lag of depth, pose and input as measured from the pixels.",
    needs=(EVIDENCE, "streams"),
    settings=lambda inputs: (inputs.settings.audit, inputs.record.repair),
    writes={"audits": AUDITS, "findings": FINDINGS, "sync_windows": SYNC_WINDOWS, "files": FILES},
    run=_run,
    previews=lambda output: {"findings": output.table("findings", ["severity", "code", "message"])},
)
