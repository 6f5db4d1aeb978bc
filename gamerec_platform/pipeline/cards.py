"""Write a release's card from what the store holds."""

from pathlib import Path

import duckdb

from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.gate import CARD
from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, CatalogStep
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.written import CARDS, writing
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name

ANONYMIZER_KEY = "anonymizer-key.json"


def card_folder(home: Home, release: str, anonymize: bool = False) -> Path:
    """No release's own name ends like the anonymous card's."""
    return home.path / CARDS / (safe_name(release) + "~anonymous" * anonymize)


def make_card(snapshot: Snapshot, release: str, against: str | None, anonymize: bool, out: Path | None) -> Path:
    from gamerec_platform.outputs.card import write_card  # matplotlib is slow to import

    home, catalog = snapshot.home, CatalogStep(snapshot)
    catalog.ensure()
    key = home.path / ANONYMIZER_KEY if anonymize else None
    folder, images = out or card_folder(home, release, anonymize), snapshot.images_for(CARD)
    shown = {member for each in filter(None, (release, against)) for member in snapshot.releases[each].members}
    with home.lock("cards"), writing(home, "card", release, LocalLocation(folder), shown):
        readme = write_card(catalog.path, folder, release, against, _settings(snapshot), images, key)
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


def anonymizer_of(snapshot: Snapshot, db: duckdb.DuckDBPyConnection) -> Anonymizer:
    aliases = {title: of_title.aliases for title, of_title in snapshot.settings.titles.items()}
    return Anonymizer.load(snapshot.home.path / ANONYMIZER_KEY, db, aliases)
