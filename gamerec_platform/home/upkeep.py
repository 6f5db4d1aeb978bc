"""Drop the outputs that nothing refers to. It can be done again after a kill."""

import time
from collections import defaultdict
from collections.abc import Callable

from gamerec_platform.build.catalog import MIRROR
from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.steps.registry import output_names
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import PARTIAL_SUFFIX, LocalLocation
from gamerec_platform.store.outputs import Output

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
    tasks = (*across.routine(), *across.finished(), *across.for_pictures(*snapshot.releases))
    paths.update(task.output.path for task in tasks)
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
