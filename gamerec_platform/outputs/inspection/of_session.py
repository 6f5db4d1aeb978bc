"""A session's evidence page and its recording for the viewer, from what its audit stored and from its files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.media.playback import Playback
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.findings import findings_in
from gamerec_platform.model.recording import SourceFile
from gamerec_platform.model.repair import Repair
from gamerec_platform.outputs.inspection.excerpts import choose_excerpts
from gamerec_platform.outputs.inspection.page import render_page
from gamerec_platform.outputs.inspection.preview import PREVIEWED, read_previews
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.written import refuse_as_output
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord

INSPECTIONS = "inspections"


def inspection_path(home: Home, session_id: str) -> Path:
    return home.path / INSPECTIONS / f"{safe_name(session_id)}.html"


def write_inspection(home: Home, session_id: str, at_s: float | None, out: Path) -> list[str]:
    """Returns what has become of any source that is no longer as it was audited. The page is written without it."""
    steps = SessionSteps(home, home.restricted_session(session_id))
    outputs, recording = audited_outputs(steps), steps.record.recording
    subject = without_excluded(home, subject_of(steps.record, outputs))
    refuse_as_output(out, root := home.storage.locate(recording.root), recording)
    excerpts = choose_excerpts(subject, at_s)
    fates = {stream: first_lost(root, recording.present(stream)) for stream in PREVIEWED if excerpts}
    lost: dict[str, str] = {stream: fate for stream, fate in fates.items() if fate}
    media, index = outputs[EVIDENCE].table("media_files"), outputs[KEYFRAME_INDEX].table("keyframes")
    previews = read_previews(subject, root, media, index, excerpts, lost)
    LocalLocation(out).write_bytes(render_page(subject, previews).encode(errors="backslashreplace"))
    return [f"{recording.root}: {fate}" for fate in lost.values()]


def audited_outputs(steps: SessionSteps) -> Mapping[str, Output]:
    outputs = steps.listed() or {name: steps.output(name) for name in (EVIDENCE, KEYFRAME_INDEX, "streams", AUDIT)}
    if not all(output.is_complete() for output in outputs.values()):
        raise UsageError(f"the audit of {steps.record.session_id!r} is not up to date; `gamerec run` finishes it")
    return outputs


def subject_of(record: SessionRecord, outputs: Mapping[str, Output]) -> Subject:
    tables, rows = outputs.get("frame_tables"), outputs["streams"].table("rows")
    more = findings_in(tables.table("findings")) if tables else []
    scan, audit = outputs[EVIDENCE].read(), outputs[AUDIT].read()
    return Subject.of(record.recording, record.settings, record.restrictions, scan, rows, audit, more)


def without_excluded(home: Home, subject: Subject) -> Subject:
    labels = home.labels_of(subject.recording.session_id)
    return replace(subject, excluded=[each.span_in(subject.clock.frames) for each in labels if each.kind == "exclude"])


def first_lost(root: Location, files: list[SourceFile]) -> str | None:
    """The keyframe index is of the audited bytes, and frames from any others would be false evidence."""
    for file in files:
        if (entry := (root / file.path).stat()) is None:
            return f"{file.path} has been moved or deleted since the audit."
        if (entry.size, entry.version) != (file.size_bytes, file.version):
            return f"{file.path} has changed since the audit."
    return None


def write_view(home: Home, name: str, out: Path) -> None:
    """`name` is a session's id or a clip's. A session that is not kept is shown as it was delivered."""
    try:
        from gamerec_platform.outputs.viewer import Shown, write_recording
    except ModuleNotFoundError as error:
        raise UsageError("`gamerec view` needs Rerun: pip install 'gamerec[view]'") from error
    with open_catalog(home.catalog) as db:
        clip = db.execute("select session_id, start_frame, end_frame from clips where clip_id = ?", [name]).fetchone()
        if home.sessions.get(name):
            clip = name, 0, None
        elif not clip:
            raise UsageError(f"there is no session or clip {name!r}; `gamerec status` and `gamerec search` list them")
        is_metric = db.execute(
            "select depth_is_metric and pose_is_metric from sessions where session_id = ?", clip[:1]
        ).fetchone()
    steps = SessionSteps(home, home.restricted_session(clip[0]))
    outputs, recording = audited_outputs(steps), steps.record.recording
    subject = without_excluded(home, subject_of(steps.record, outputs))
    root, tables = home.storage.locate(recording.root), outputs.get("frame_tables")
    refuse_as_output(out, root, recording)
    if lost := first_lost(root, recording.present(*PREVIEWED)) or ("it has no picture." * (not subject.clock.frames)):
        raise StepError(f"{recording.source}: {lost}")
    glimpse = subject.glimpse_of(tables.table("frames")) if tables and tables.rows else subject.glimpse
    if glimpse.refusal:
        raise UsageError(f"the session {clip[0]!r} is {glimpse.refusal}, so nothing of it is shown")
    lens = tuple(subject.audit[name] for name in ("fx", "fy", "cx", "cy")) if subject.audit["fx"] else None
    shown = Shown(
        name,
        clip[1],
        clip[2] or subject.clock.frames,
        subject.clock,
        glimpse,
        subject.findings,
        lens,
        bool(is_metric and is_metric[0]),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with Playback(
        root, recording, outputs[KEYFRAME_INDEX].table("keyframes"), Repair.of(outputs[AUDIT].facts)
    ) as playback:
        write_recording(shown, playback, out)
