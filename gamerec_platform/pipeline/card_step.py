"""Write a release's card, and publish it where the store is remote."""

from pathlib import Path

from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, CatalogStep
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.settings import Settings
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location
from gamerec_platform.store.names import safe_name
from gamerec_platform.store.records import WrittenCard

CARDS, ANONYMIZER_KEY = "cards", "anonymizer-key.json"


def card_folder(home: Home, release: str) -> Path:
    return home.path / CARDS / safe_name(release)


def make_card(snapshot: Snapshot, release: str, against: str | None, anonymize: bool, out: Path | None) -> Path:
    from gamerec_platform.card import write_card  # matplotlib is slow to import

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
