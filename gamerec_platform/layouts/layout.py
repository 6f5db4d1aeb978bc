"""What a layout provides."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gamerec_platform.errors import ContentError
from gamerec_platform.findings import unreadable
from gamerec_platform.layouts.folders import Folder, HalfSession
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.session import Clock, Logs, Recording


@dataclass(frozen=True)
class NotDownloaded:
    """A session that a delivery's index lists, and of which no file is here."""

    session_id: str
    index: str


Found = Iterable[Recording | HalfSession | NotDownloaded]


@dataclass(frozen=True)
class Layout:
    name: str
    fields: Sequence[Field]
    find: Callable[[Folder, Renames], Found]
    """The recordings whose root is this very folder."""
    read: Callable[[LogFiles, Clock], Logs]


def described(bare: Recording, describe: Callable[[], dict[str, object]]) -> Recording:
    """`bare` with what its manifest says. A manifest that cannot be read still leaves a session to report on."""
    try:
        declared = {name: value for name, value in describe().items() if value is not None}
    except ContentError as error:
        declared = {"findings": (unreadable(error),)}
    return Recording.model_validate(dict(bare) | declared)
