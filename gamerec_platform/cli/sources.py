"""The sessions that a call names."""

from collections.abc import Sequence

from gamerec_platform.cli.printing import warn
from gamerec_platform.errors import UsageError
from gamerec_platform.layouts.discovery import Discovery, discover
from gamerec_platform.layouts.registry import LAYOUTS
from gamerec_platform.settings import Settings
from gamerec_platform.store.storage import Storage


def find_sessions(sources: Sequence[str], settings: Settings, storage: Storage) -> Discovery:
    found = discover(sources, settings, storage)
    for note in found.notes:
        warn(note)
    if not found.recordings:
        raise UsageError(f"found no session in {', '.join(sources)}; the layouts that are read: {', '.join(LAYOUTS)}")
    return found
