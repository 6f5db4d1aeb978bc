"""Export a release for training."""

from pathlib import Path

from gamerec_platform.anonymize import Anonymizer
from gamerec_platform.catalog import open_catalog
from gamerec_platform.export.manifest import Manifest
from gamerec_platform.export.options import ExportOptions
from gamerec_platform.export.plan import Plan, Source
from gamerec_platform.pipeline.card_step import ANONYMIZER_KEY
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.progress import Progress
from gamerec_platform.scanned import EVIDENCE, KEYFRAME_INDEX
from gamerec_platform.steps import AUDIT
from gamerec_platform.store.home import Home
from gamerec_platform.store.names import safe_name
from gamerec_platform.store.records import SessionRecord

EXPORTS = "exports"


def export_folder(home: Home, release: str, options: ExportOptions) -> Path:
    return home.path / EXPORTS / safe_name(release) / options.format


def make_export(
    snapshot: Snapshot, release: str, options: ExportOptions, out: Path | None, progress: Progress
) -> Manifest:
    """Without `out` it goes to the home's own folder, where it takes the place of any other export."""
    from gamerec_platform.export.write import write_export

    plan = _plan(snapshot, release, options)
    cores = Cores.shared_by(max(len(plan.sessions), 1), None)
    folder = out or export_folder(snapshot.home, release, options)
    return write_export(plan, folder, progress, cores.workers, cores.decoder_threads, replaces=out is None)


def _plan(snapshot: Snapshot, release: str, options: ExportOptions) -> Plan:
    from gamerec_platform.export.selection import plan_export  # SciPy is slow to import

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
