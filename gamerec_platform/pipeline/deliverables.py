"""Write a release's card or its clips from what the store holds."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import duckdb

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.export import ExportOptions
from gamerec_platform.outputs.export.folder import Manifest
from gamerec_platform.outputs.export.plan import Picked, Plan, Source
from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, CatalogStep
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.steps import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.records import WrittenCard

CARDS, ANONYMIZER_KEY = "cards", "anonymizer-key.json"


def card_folder(home: Home, release: str, anonymize: bool = False) -> Path:
    """No release's own name ends like the anonymous card's."""
    return home.path / CARDS / (safe_name(release) + "~anonymous" * anonymize)


def make_card(snapshot: Snapshot, release: str, against: str | None, anonymize: bool, out: Path | None) -> Path:
    from gamerec_platform.outputs.card import write_card  # matplotlib is slow to import

    home, catalog = snapshot.home, CatalogStep(snapshot)
    catalog.ensure()
    key = home.path / ANONYMIZER_KEY if anonymize else None
    with home.lock("cards"):
        folder = out or card_folder(home, release, anonymize)
        shown = {member for each in filter(None, (release, against)) for member in snapshot.releases[each].members}
        card = WrittenCard(release=release, folder=str(out or folder.name), sessions=tuple(sorted(shown)))
        readme = write_card(catalog.path, folder, release, against, _settings(snapshot), snapshot.sample_images, key)
        home.written_cards.put(card.folder, card)
        if home.is_remote and out is None:
            _publish(LocalLocation(folder), home.store / CARDS / folder.name, readme.name)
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


def staging_folder(home: Home, release: str) -> Path:
    """Where a publication's clips are made, and stay, so that publishing again only uploads."""
    return home.path / EXPORTS / safe_name(release) / "publication"


def make_export(
    snapshot: Snapshot, release: str, options: ExportOptions, out: Path | None, progress: Progress
) -> Manifest:
    """Without `out` it goes to the home's own folder, where it takes the place of any other export."""
    from gamerec_platform.outputs.export.write import write_export

    plan = plan_of(snapshot, release, options)
    cores = Cores.shared_by(max(len(plan.sessions), 1), None)
    folder = out or export_folder(snapshot.home, release, options)
    is_ours = out in (None, staging_folder(snapshot.home, release))
    return write_export(plan, folder, progress, cores.workers, cores.decoder_threads, replaces=is_ours)


def plan_of(snapshot: Snapshot, release: str, options: ExportOptions) -> Plan:
    from gamerec_platform.outputs.export.sessions import plan_export  # SciPy is slow to import

    home, catalog = snapshot.home, CatalogStep(snapshot)
    catalog.ensure()
    sources = {each.record.session_id: _source(snapshot, each) for each in snapshot.members(release) if each.is_kept}
    if options.selection:
        selection, picked = home.selection(options.selection), defaultdict(list)
        if selection.rule.release != release:
            raise UsageError(f"the selection {selection.name!r} is of the release {selection.rule.release!r}")
        clips = selection.clips
        for name, clip in zip(
            clips.session_id, map(Picked, clips.start_frame, clips.end_frame, clips.caption), strict=True
        ):
            picked[name].append(clip)
        for name in picked.keys() & sources.keys():
            is_same = snapshot.sessions[name].footage == selection.footage[name]
            sources[name] = replace(sources[name], picked=sorted(picked[name]) * is_same)
    with open_catalog(catalog.path) as db:
        return plan_export(db, release, sources, options, anonymizer_of(snapshot, db) if options.anonymize else None)


def anonymizer_of(snapshot: Snapshot, db: duckdb.DuckDBPyConnection) -> Anonymizer:
    aliases = {title: of_title.aliases for title, of_title in snapshot.settings.titles.items()}
    return Anonymizer.load(snapshot.home.path / ANONYMIZER_KEY, db, aliases)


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
        is_trainable=current.model_copy(update={"settings": home.settings_today(current)}).trainable,
        is_frozen=snapshot.frozen is not None,
        blanks=home.blanks(record),
    )
