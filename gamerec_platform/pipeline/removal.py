"""Take a session, and all that was derived from it, out of a home. Each part can be done again after a kill."""

from dataclasses import dataclass
from pathlib import Path

from gamerec_platform.pipeline.card_step import CARDS
from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, MIRROR
from gamerec_platform.pipeline.cleaning import drop_outputs, referenced
from gamerec_platform.pipeline.export_step import EXPORTS
from gamerec_platform.pipeline.inspection_step import INSPECTIONS
from gamerec_platform.pipeline.release_steps import RELEASE_STEPS
from gamerec_platform.steps import output_names
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.names import safe_name
from gamerec_platform.store.records import Release, Removal

ACROSS_SESSIONS = tuple(step.name for step in RELEASE_STEPS if step.scope != "home")


@dataclass(frozen=True)
class Removed:
    source: str | None  # None if an earlier call had already taken its record
    releases: list[Release]  # that held it
    cards: list[str]  # that showed it, and are gone
    cards_elsewhere: list[str]  # that show it, and lie outside the home


def remove_session(home: Home, session_id: str) -> Removed:
    """A takedown outranks a freeze, so frozen releases lose the session too. The catalog is the caller's to rebuild."""
    key = safe_name(session_id)
    with home.lock("records"):
        record = home.sessions.get(session_id) if home.was_removed(session_id) else home.session(session_id)
        home.removals.put(Removal.name_of(session_id), Removal())
        releases = [release for release in home.releases.all() if session_id in release.members]
        for release in releases:
            LocalLocation(home.path / EXPORTS / release.key).delete()
            home.releases.put(release.name, _without(release, session_id))
        home.failures.delete(session_id)
        home.ledgers.delete(session_id)
        home.sessions.delete(session_id)
    # Earlier maps and scores may hold its samples, whichever releases it is in today.
    is_wanted, own = referenced(home), tuple(f"{step}/{key}/" for step in output_names())
    drop_outputs(home, lambda path: path.startswith(own) or (path.startswith(ACROSS_SESSIONS) and not is_wanted(path)))
    for folder in own:
        (home.outputs / folder).delete()
        LocalLocation(home.path / MIRROR / folder).delete()
    LocalLocation(home.path / FROZEN_CATALOGS).delete()
    LocalLocation(home.path / INSPECTIONS / f"{key}.html").delete()
    return Removed(record.recording.source if record else None, releases, *_remove_cards(home, session_id))


def _without(release: Release, session_id: str) -> Release:
    update: dict[str, object] = {"members": tuple(name for name in release.members if name != session_id)}
    if pins := release.pins:
        sessions = tuple(pin for pin in pins.sessions if pin.record.session_id != session_id)
        outputs = {folder: path for folder, path in pins.outputs.items() if not folder.startswith(ACROSS_SESSIONS)}
        update["pins"] = pins.model_copy(update={"sessions": sessions, "outputs": outputs})
    return release.model_copy(update=update)


def _remove_cards(home: Home, session_id: str) -> tuple[list[str], list[str]]:
    gone, elsewhere = [], []
    with home.lock("cards"):
        for card in (card for card in home.written_cards.all() if session_id in card.sessions):
            if Path(card.folder).is_absolute():
                elsewhere.append(card.folder)
                others = tuple(name for name in card.sessions if name != session_id)
                home.written_cards.put(card.folder, card.model_copy(update={"sessions": others}))
                continue
            LocalLocation(home.path / CARDS / card.folder).delete()
            if home.is_remote:
                (home.store / CARDS / card.folder).delete()
            home.written_cards.delete(card.folder)
            gone.append(card.release)
    return gone, elsewhere
