"""Take a session, and all that was derived from it, out of a home. Each part can be done again after a kill."""

from dataclasses import dataclass

from gamerec_platform.build.catalog import FROZEN_CATALOGS, MIRROR, stamp_of
from gamerec_platform.build.packs import PACKS
from gamerec_platform.home.upkeep import drop_outputs, referenced
from gamerec_platform.outputs.inspection.of_session import INSPECTIONS
from gamerec_platform.outputs.written import take_down
from gamerec_platform.steps.registry import output_names, release_steps
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.records import Release, Removal, Written


@dataclass(frozen=True)
class Removed:
    source: str | None  # None if an earlier call had already taken its record
    releases: list[Release]  # that held it
    written: list[Written]  # that held it. The home's own are gone.


def remove_session(home: Home, session_id: str) -> Removed:
    """A takedown outranks a freeze, so frozen releases lose the session too. The catalog is the caller's to rebuild."""
    key = safe_name(session_id)
    with home.lock("records"):
        record = home.sessions.get(session_id) if home.was_removed(session_id) else home.session(session_id)
        if record:
            restrictions = home.restricted(record).restrictions.not_naming(session_id)
            home.removals.put(Removal.name_of(session_id), Removal(restrictions=restrictions))
        releases = [release for release in home.releases.all() if session_id in release.members]
        for release in releases:
            home.releases.put(release.name, _without(release, session_id))
        for selection in home.selections.all():
            if (rest := selection.without(session_id)) != selection:
                home.selections.put(selection.name, rest)
        home.failures.delete(session_id)
        home.ledgers.delete(session_id)
        home.histories.delete(session_id)
        home.splits.delete(session_id)
        home.labels.delete(session_id)
        home.sessions.delete(session_id)
    # Earlier maps and scores may hold its samples, whichever releases it is in today.
    is_wanted, own = referenced(home), tuple(f"{step}/{key}/" for step in output_names())
    across = tuple(f"{step}/" for step in release_steps())
    drop_outputs(home, lambda path: path.startswith(own) or (path.startswith(across) and not is_wanted(path)))
    for folder in own:
        (home.outputs / folder).delete()
        LocalLocation(home.path / MIRROR / folder).delete()
    LocalLocation(home.path / FROZEN_CATALOGS).delete()
    LocalLocation(home.path / PACKS).delete()
    LocalLocation(stamp_of(home.catalog)).delete()  # a catalog that is only amended keeps old rows in its free blocks
    LocalLocation(home.path / INSPECTIONS / f"{key}.html").delete()
    return Removed(record.recording.source if record else None, releases, take_down(home, session_id))


def _without(release: Release, session_id: str) -> Release:
    update: dict[str, object] = {"members": tuple(name for name in release.members if name != session_id)}
    update["since"] = {name: count for name, count in release.since.items() if name != session_id}
    if pins := release.pins:
        sessions = tuple(pin for pin in pins.sessions if pin.record.session_id != session_id)
        of_the_home = {name for name, step in release_steps().items() if step.scope == "home"}
        outputs = {folder: path for folder, path in pins.outputs.items() if folder.partition("/")[0] in of_the_home}
        update["pins"] = pins.model_copy(update={"sessions": sessions, "outputs": outputs})
    return release.model_copy(update=update)
