"""Write a session's evidence page from what its audit stored, and from a stretch of its source files."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from gamerec_platform.audit.stage import SEVERITIES
from gamerec_platform.errors import UsageError
from gamerec_platform.findings import findings_in
from gamerec_platform.inspection import Subject, choose_stretch, read_preview, render_page
from gamerec_platform.media.footage import Footage
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.scanned import EVIDENCE, EVIDENCE_PREFIX, KEYFRAME_INDEX, stored_clock
from gamerec_platform.session import SourceFile
from gamerec_platform.steps import AUDIT
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location
from gamerec_platform.store.names import safe_name
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord

INSPECTIONS = "inspections"
PREVIEWED: tuple[Literal["video", "depth"], ...] = ("video", "depth")


def inspection_path(home: Home, session_id: str) -> Path:
    return home.path / INSPECTIONS / f"{safe_name(session_id)}.html"


def write_inspection(home: Home, session_id: str, at_s: float | None, out: Path) -> list[str]:
    """Returns what has become of any source that is no longer as it was audited. The page is written without it."""
    steps = SessionSteps(home, home.session(session_id))
    if not (outputs := steps.listed()):
        outputs = {name: steps.output(name) for name in (EVIDENCE, KEYFRAME_INDEX, "streams", AUDIT)}
    if not all(output.is_complete() for output in outputs.values()):
        raise UsageError(f"the audit of {session_id!r} is not up to date; `gamerec run` finishes it")
    subject, recording = _subject(steps.record, outputs), steps.record.recording
    root = home.storage.locate(recording.root)
    if out.is_dir() or any((root / file.path).uri == out.resolve().as_posix() for file in recording.files):
        raise UsageError(f"{out} is a folder or one of the session's own files; name a new file with --out")
    stretch, scan = choose_stretch(subject, at_s), outputs[EVIDENCE]
    fates = {stream: _first_lost(root, recording.present(stream)) for stream in PREVIEWED if stretch}
    lost: dict[str, str] = {stream: fate for stream, fate in fates.items() if fate}
    broken = {file["stream"]: f"{file['fault']}." for file in scan.table("media_files").to_pylist() if file["fault"]}
    with ExitStack() as stack:
        index = outputs[KEYFRAME_INDEX].table("keyframes")
        footage: dict[str, Footage] = {
            stream: stack.enter_context(Footage(root, recording, stream, index))
            for stream in PREVIEWED
            if stream not in lost
        }
        size = subject.audit["width"] or 1, subject.audit["height"] or 1
        preview = read_preview(footage, broken | lost, stretch, size, subject.depth_lag_at(stretch.focus))
    LocalLocation(out).write_bytes(render_page(subject, stretch, preview).encode(errors="backslashreplace"))
    return [f"{recording.root}: {fate}" for fate in lost.values()]


def _subject(record: SessionRecord, outputs: dict[str, Output]) -> Subject:
    scan, audit, tables = outputs[EVIDENCE], outputs[AUDIT], outputs.get("frame_tables")
    findings = findings_in(audit.table("findings"))
    if tables and "findings" in tables.rows:
        findings += findings_in(tables.table("findings"))
    return Subject(
        recording=record.recording,
        settings=record.settings,
        clock=stored_clock(scan),
        audit=audit.table("audits").to_pylist()[0],
        findings=sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        windows=audit.table("sync_windows"),
        rows=outputs["streams"].table("rows"),
        picture=scan.table(f"{EVIDENCE_PREFIX}picture"),
    )


def _first_lost(root: Location, files: list[SourceFile]) -> str | None:
    """The keyframe index is of the audited bytes, and frames from any others would be false evidence."""
    for file in files:
        if (entry := (root / file.path).stat()) is None:
            return f"{file.path} has been moved or deleted since the audit."
        if (entry.size, entry.version) != (file.size_bytes, file.version):
            return f"{file.path} has changed since the audit."
    return None
