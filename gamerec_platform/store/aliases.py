"""Another path to a folder, for a library that would take characters of the real one for syntax."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gamerec_platform.errors import UsageError

OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def without(misread: re.Pattern[str], folder: Path) -> Iterator[Path]:
    """Linux names each open folder, so no link is left on disk. The name holds for child processes and over an exec."""
    if not (found := misread.search(folder.as_posix())):
        yield folder
        return
    if not OPEN_FILES.is_dir():
        raise UsageError(f"{folder}: only on Linux may this path hold {found[0]}")
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.set_inheritable(descriptor, True)
        yield OPEN_FILES.resolve() / str(descriptor)
    finally:
        os.close(descriptor)
