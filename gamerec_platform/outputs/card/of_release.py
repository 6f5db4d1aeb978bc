"""Write a release's card from what the store holds."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from gamerec_platform.build.catalog import FROZEN_CATALOGS, CatalogStep
from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.chat import ChatPlaces
from gamerec_platform.outputs.gate import CARD
from gamerec_platform.outputs.written import CARDS, writing
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.storage import local_path

ANONYMIZER_KEY = "anonymizer-key.json"


@dataclass(frozen=True, kw_only=True)
class CardRequest:
    __pydantic_config__ = {"use_attribute_docstrings": True}

    anonymize: bool = False
    """Call the titles "Game 1", "Game 2" and so on."""
    out: str | None = None
    """The card's folder. By default it is HOME/cards/RELEASE, or RELEASE~anonymous."""


def card_folder(home: Home, release: str, request: CardRequest) -> Path:
    ending = "~anonymous" if request.anonymize else ""  # No release's own name ends like that.
    return local_path(request.out) if request.out else home.path / CARDS / f"{safe_name(release)}{ending}"


def make_card(snapshot: Snapshot, release: str, against: str | None, request: CardRequest) -> Path:
    """Return the path of its README."""
    from gamerec_platform.outputs.card.folder import write_card  # matplotlib is slow to import.

    for task in ReleaseSteps(snapshot).of_release(release, against):
        if not task.output.is_complete():
            raise StepError(f"{task.step.name} is not up to date; materialize it first, or use `gamerec card`")
    home, catalog = snapshot.home, CatalogStep(snapshot).required()
    key = home.path / ANONYMIZER_KEY if request.anonymize else None
    chat = ChatPlaces(snapshot, release, against)
    folder, images = card_folder(home, release, request), chat.gate.images_for(CARD)
    shown = {member for each in filter(None, (release, against)) for member in snapshot.releases[each].members}
    kept = [name for name in shown if name in snapshot.sessions and snapshot.sessions[name].is_kept]
    titles = chat.of_sessions(name for name in kept if not chat.gate.clearance(name, CARD).refusal)
    kept_in = [name for name in kept if chat.gate.clearance(name, CARD - {Bar.NOT_TRAINABLE}).refusal]
    with home.lock("cards"), writing(home, "card", release, LocalLocation(folder), shown, _basis(snapshot, release)):
        readme = write_card(catalog, folder, release, against, _settings(snapshot), images, key, titles, kept_in)
        if home.is_remote and request.out is None:
            _publish(LocalLocation(folder), home.store / CARDS / folder.name, readme.name)
    return readme


def stale_cards(snapshot: Snapshot, release: str) -> list[str]:
    """Return the folders of the release's cards that were written before its sessions last changed."""
    home = snapshot.home
    cards = [each for each in home.written.all() if each.release == release and each.basis]
    there = [each for each in cards if (home.path / each.folder / "README.md").exists()]
    return [each.folder for each in there if each.basis != _basis(snapshot, release)]


def _basis(snapshot: Snapshot, release: str) -> str:
    members = snapshot.members(release)
    outputs = [{name: output.path for name, output in each.outputs.items()} for each in members]
    return fingerprint(outputs, [(each.record.settings, each.record.restrictions, each.labels) for each in members])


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
