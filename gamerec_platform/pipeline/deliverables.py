"""Write a release's card or its clips, or a session's evidence page, from what the store holds."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.media.footage import Footage
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import findings_in
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.recording import SourceFile
from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.export import ExportOptions
from gamerec_platform.outputs.export.folder import Manifest
from gamerec_platform.outputs.export.plan import Plan, Source
from gamerec_platform.outputs.inspection import render_page
from gamerec_platform.outputs.inspection.preview import read_preview
from gamerec_platform.outputs.inspection.subject import Subject, choose_excerpt
from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, CatalogStep
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.steps import AUDIT
from gamerec_platform.steps.audit import SEVERITIES
from gamerec_platform.steps.stored import EVIDENCE, EVIDENCE_PREFIX, KEYFRAME_INDEX, stored_clock
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord, WrittenCard

CARDS, ANONYMIZER_KEY = "cards", "anonymizer-key.json"


def card_folder(home: Home, release: str) -> Path:
    return home.path / CARDS / safe_name(release)


def make_card(snapshot: Snapshot, release: str, against: str | None, anonymize: bool, out: Path | None) -> Path:
    from gamerec_platform.outputs.card import write_card  # matplotlib is slow to import

    home, catalog = snapshot.home, CatalogStep(snapshot)
    catalog.ensure()
    key = home.path / ANONYMIZER_KEY if anonymize else None
    with home.lock("cards"):
        folder = out or card_folder(home, release)
        shown = {member for each in filter(None, (release, against)) for member in snapshot.releases[each].members}
        card = WrittenCard(release=release, folder=str(out or folder.name), sessions=tuple(sorted(shown)))
        readme = write_card(catalog.path, folder, release, against, _settings(snapshot), snapshot.sample_images, key)
        home.written_cards.put(card.folder, card)
        if home.is_remote and out is None:
            _publish(LocalLocation(folder), home.store / CARDS / safe_name(release), readme.name)
    return readme


def _settings(snapshot: Snapshot) -> Settings:
    """A frozen release keeps the template that it was frozen with."""
    settings, frozen = snapshot.settings, snapshot.frozen
    if not (frozen and frozen.pins and frozen.pins.template is not None):
        return settings
    template = LocalLocation(snapshot.home.path / FROZEN_CATALOGS / f"{frozen.key}.template.md")
    template.write_bytes(frozen.pins.template.encode())
    return settings.model_copy(update={"card": settings.card.model_copy(update={"template": str(template.path)})})


def _publish(folder: LocalLocation, target: Location, readme: str) -> None:
    names = sorted((entry.path for entry in folder.walk()), key=lambda name: name == readme)
    for stale in {entry.path for entry in target.walk()}.difference(names):
        (target / stale).delete()
    for name in names:
        (target / name).upload(folder.path / name)


# Export a release for training.
EXPORTS = "exports"


def export_folder(home: Home, release: str, options: ExportOptions) -> Path:
    return home.path / EXPORTS / safe_name(release) / options.format


def make_export(
    snapshot: Snapshot, release: str, options: ExportOptions, out: Path | None, progress: Progress
) -> Manifest:
    """Without `out` it goes to the home's own folder, where it takes the place of any other export."""
    from gamerec_platform.outputs.export.write import write_export

    plan = _plan(snapshot, release, options)
    cores = Cores.shared_by(max(len(plan.sessions), 1), None)
    folder = out or export_folder(snapshot.home, release, options)
    return write_export(plan, folder, progress, cores.workers, cores.decoder_threads, replaces=out is None)


def _plan(snapshot: Snapshot, release: str, options: ExportOptions) -> Plan:
    from gamerec_platform.outputs.export.selection import plan_export  # SciPy is slow to import

    home, catalog = snapshot.home, CatalogStep(snapshot)
    catalog.ensure()
    sources = {each.record.session_id: _source(snapshot, each) for each in snapshot.members(release) if each.is_kept}
    aliases = {title: of_title.aliases for title, of_title in snapshot.settings.titles.items()}
    with open_catalog(catalog.path) as db:
        anonymizer = Anonymizer.load(home.path / ANONYMIZER_KEY, db, aliases) if options.anonymize else None
        return plan_export(db, release, sources, options, anonymizer)


def _source(snapshot: Snapshot, session: FinishedSession) -> Source:
    home, record, outputs = snapshot.home, session.record, session.outputs
    current = home.sessions.get(record.session_id) or record
    return Source(
        recording=record.recording,
        root=home.storage.locate(record.recording.root),
        scan=outputs[EVIDENCE],
        index=outputs[KEYFRAME_INDEX],
        audit=outputs[AUDIT],
        tables=outputs["frame_tables"],
        is_trainable=_is_trainable_today(home, current),
        is_frozen=snapshot.frozen is not None,
    )


def _is_trainable_today(home: Home, record: SessionRecord) -> bool:
    """A permission that was withdrawn holds at once: before the next run, and for a frozen release too."""
    recording = record.recording
    settings = home.settings.for_session(recording.source, recording.layout, recording.title)
    return record.model_copy(update={"settings": settings}).trainable


# Write a session's evidence page from what its audit stored, and from a stretch of its source files.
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
    stretch, scan = choose_excerpt(subject, at_s), outputs[EVIDENCE]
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
        rows=conform(FRAMES, outputs["streams"].table("rows")),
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
