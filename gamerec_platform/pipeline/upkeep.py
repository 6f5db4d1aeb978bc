"""Drop the outputs that nothing refers to, and take a session out of a home. Each can be done again after a kill."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from gamerec_platform.pipeline.catalog_step import FROZEN_CATALOGS, MIRROR, stamp_of
from gamerec_platform.pipeline.evidence import INSPECTIONS
from gamerec_platform.pipeline.release_steps import RELEASE_STEPS, ReleaseSteps
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.written import take_down
from gamerec_platform.steps import output_names
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import PARTIAL_SUFFIX, LocalLocation, safe_name
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import Release, Removal, Written

ABANDONED_AFTER_S = 3600  # a younger partial file may belong to a step that the UI is running


def clean(home: Home) -> tuple[int, int]:
    """Returns how many outputs went, and their bytes. The catalog must be up to date, since its views name files."""
    wanted = referenced(home)
    dropped = drop_outputs(home, lambda path: not wanted(path))
    for file in (home.path / entry.path for entry in LocalLocation(home.path).walk()):
        if file.name.endswith(PARTIAL_SUFFIX) and time.time() - file.stat().st_mtime > ABANDONED_AFTER_S:
            file.unlink()
    return dropped


def referenced(home: Home) -> Callable[[str], bool]:
    """Whether an output, by its path, belongs to a session as it is now, to a release or to a frozen one."""
    paths, unfinished = set[str](), set[str]()
    sessions = [SessionSteps(home, record) for record in home.sessions.all()]
    snapshot = Snapshot.live(home, sessions)
    for steps in sessions:
        if steps.missing(embed=False):  # which of its outputs it will need again is not known yet
            unfinished.update(f"{name}/{steps.record.key}" for name in output_names())
        else:
            steps.update_ledger()
            paths.update(steps.output(name).path for name in output_names())
            paths.update(made.path for made in steps.ledger.made.values())
    across = ReleaseSteps(snapshot)
    paths.update(step.output.path for step in (*across.routine(), *across.finished()))
    for pins in filter(None, (release.pins for release in snapshot.releases.values())):
        paths.update(pins.outputs.values(), *(session.outputs.values() for session in pins.sessions))
    return lambda path: path in paths or path.rpartition("/")[0] in unfinished


def drop_outputs(home: Home, is_dropped: Callable[[str], bool]) -> tuple[int, int]:
    """From the store, and from the local copy that the catalog reads of a remote one."""
    dropped = defaultdict[str, int](int)
    for folder in (LocalLocation(home.path / MIRROR), home.outputs):
        sizes = defaultdict[str, int](int)
        for entry in folder.walk():
            sizes[entry.path.rpartition("/")[0]] += entry.size
        for path in (path for path in sizes if path.count("/") == 2 and is_dropped(path)):
            Output(folder, path).delete()
            dropped[path] += sizes[path]
    return len(dropped), sum(dropped.values())


# Take a session, and all that was derived from it, out of a home. Each part can be done again after a kill.
ACROSS_SESSIONS = tuple(step.name for step in RELEASE_STEPS if step.scope != "home")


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
        home.removals.put(Removal.name_of(session_id), Removal())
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
        home.sessions.delete(session_id)
    # Earlier maps and scores may hold its samples, whichever releases it is in today.
    is_wanted, own = referenced(home), tuple(f"{step}/{key}/" for step in output_names())
    drop_outputs(home, lambda path: path.startswith(own) or (path.startswith(ACROSS_SESSIONS) and not is_wanted(path)))
    for folder in own:
        (home.outputs / folder).delete()
        LocalLocation(home.path / MIRROR / folder).delete()
    LocalLocation(home.path / FROZEN_CATALOGS).delete()
    LocalLocation(stamp_of(home.catalog)).delete()  # a catalog that is only amended keeps old rows in its free blocks
    LocalLocation(home.path / INSPECTIONS / f"{key}.html").delete()
    return Removed(record.recording.source if record else None, releases, take_down(home, session_id))


def _without(release: Release, session_id: str) -> Release:
    update: dict[str, object] = {"members": tuple(name for name in release.members if name != session_id)}
    update["since"] = {name: count for name, count in release.since.items() if name != session_id}
    if pins := release.pins:
        sessions = tuple(pin for pin in pins.sessions if pin.record.session_id != session_id)
        outputs = {folder: path for folder, path in pins.outputs.items() if not folder.startswith(ACROSS_SESSIONS)}
        update["pins"] = pins.model_copy(update={"sessions": sessions, "outputs": outputs})
    return release.model_copy(update=update)
