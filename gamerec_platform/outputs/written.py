"""Remember which sessions each card, export and publication holds, and take a session's away with it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Literal

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location
from gamerec_platform.store.records import Written

CARDS, EXPORTS = "cards", "exports"


@contextmanager
def writing(
    home: Home,
    kind: Literal["card", "export", "publication"],
    release: str,
    place: Location,
    sessions: Iterable[str],
    basis: str | None = None,
) -> Iterator[None]:
    """While a place is being written, it may hold both its earlier sessions and its new ones."""
    folder = place.uri.removeprefix(f"{home.path.as_posix()}/")
    record = Written(
        kind=kind, release=release, folder=folder if is_ours(folder) else place.uri, sessions=tuple(sorted(sessions))
    )
    earlier = home.written.get(record.folder)
    both = sorted({*record.sessions, *(earlier.sessions if earlier else ())})
    home.written.put(
        record.folder, record.model_copy(update={"sessions": tuple(both), "basis": earlier and earlier.basis})
    )
    try:
        yield
    except UsageError:
        if not is_ours(record.folder):  # The place was refused, so it is as it was.
            home.written.put(record.folder, earlier) if earlier else home.written.delete(record.folder)
        raise
    home.written.put(record.folder, record.model_copy(update={"basis": basis}))


def is_ours(folder: str) -> bool:
    """Whether it lies where gamerec alone writes. Any other folder is the user's to delete."""
    parts = PurePosixPath(folder).parts
    return len(parts) > 1 and parts[0] in (CARDS, EXPORTS) and ".." not in parts


def take_down(home: Home, session_id: str) -> list[Written]:
    """Deletes the home's own cards and exports that hold the session. Returns them, and those that lie elsewhere."""
    with home.lock("cards"):
        holding = [each for each in home.written.all() if session_id in each.sessions]
        for each in holding:
            if is_ours(each.folder):
                _delete(home, each)
                home.written.delete(each.folder)
            else:
                others = tuple(name for name in each.sessions if name != session_id)
                home.written.put(each.folder, each.model_copy(update={"sessions": others}))
    return holding


def _delete(home: Home, written: Written) -> None:
    folder = home.path / written.folder
    LocalLocation(folder).delete()
    if written.kind == "export":  # One that was being replaced has these beside it.
        for suffix in (".next", ".last"):
            LocalLocation(folder.with_suffix(suffix)).delete()
    elif home.is_remote:
        (home.store / written.folder).delete()


def refuse_as_output(out: Path, root: Location, recording: RecordingInfo) -> None:
    place = out.resolve().as_posix()
    if out.is_dir() or any((root / file.path).uri == place for file in recording.files):
        raise UsageError(f"{out} is a folder or one of a session's own files; name a new file with --out or --report")
