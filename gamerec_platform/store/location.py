"""A file or folder, wherever it is; and the names and aliases under which it is safe to use."""

# A large home is a million small files, and making a `Path` takes longer than looking at one.
# ruff: noqa: PTH116, PTH123

import errno
import hashlib
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple, TypeVar

from gamerec_platform.model.errors import UsageError

PARTIAL_SUFFIX = ".partial"
MAX_FOLDER_DEPTH = 100
# These lie at the top of a drive, and only its system may enter them.
SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")
A = TypeVar("A")
B = TypeVar("B")


class Entry(NamedTuple):
    path: str  # below the folder that was listed, with forward slashes
    size: int
    version: str  # changes when the content may have: an mtime or an ETag
    link_target: str | None = None  # where it really lies, if a link leads to it


class Location(ABC):
    """Every failure to reach the bytes is an OSError, so that callers can tell it from a fault in the content."""

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> "Location": ...

    @abstractmethod
    def __truediv__(self, relative: str) -> "Location": ...

    @abstractmethod
    def stat(self) -> Entry | None:
        """None unless this is a file."""

    @abstractmethod
    def walk(self) -> Iterator[Entry]:
        """Every file below this folder; nothing if there is no such folder.

        On a disk, what lies too deep is not entered, and is given as one entry whose path ends in a slash.
        """

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def read_range(self, offset: int, size: int) -> bytes: ...

    @abstractmethod
    def write_bytes(self, data: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    @abstractmethod
    def upload(self, file: Path) -> None:
        """Like `write_bytes`, for a file that may not fit in memory."""

    @abstractmethod
    def delete(self) -> None:
        """Remove this file, or this folder with all that it holds."""

    def map(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        """For small reads below this folder: side by side where each one waits for a network."""
        return list(map(work, items))

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]


class LocalLocation(Location):
    def __init__(self, path: Path | str) -> None:
        self._uri = path if isinstance(path, str) else path.as_posix()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LocalLocation) and self._uri == other._uri

    def __hash__(self) -> int:
        return hash(self._uri)

    def __repr__(self) -> str:
        return f"LocalLocation({self._uri!r})"

    @property
    def path(self) -> Path:
        return Path(self._uri)

    @property
    def uri(self) -> str:
        return self._uri

    @property
    def parent(self) -> "LocalLocation":
        return LocalLocation(self.path.parent)

    def __truediv__(self, relative: str) -> "LocalLocation":
        joined = f"{self._uri}/{relative}"
        is_plain = "//" not in joined and "./" not in joined and not joined.endswith(("/", "."))
        return LocalLocation(joined if is_plain else self.path / relative)

    def stat(self) -> Entry | None:
        try:
            status = os.stat(self._uri)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return _entry(self.name, status) if S_ISREG(status.st_mode) else None

    def walk(self) -> Iterator[Entry]:
        try:
            is_folder = S_ISDIR(os.stat(self._uri).st_mode)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
            return
        if is_folder:
            yield from _walk(self._uri, "", frozenset())

    def read_bytes(self) -> bytes:
        with open(self._uri, "rb", buffering=0) as file:
            return file.read()

    def read_range(self, offset: int, size: int) -> bytes:
        with open(self._uri, "rb", buffering=0) as file:
            file.seek(offset)
            return file.read(size)

    def write_bytes(self, data: bytes) -> None:
        with self._swapped_in() as partial:
            partial.write_bytes(data)

    def upload(self, file: Path) -> None:
        with self._swapped_in() as partial:
            shutil.copyfile(file, partial)

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def _swapped_in(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)


def _entry(path: str, status: os.stat_result, link_target: str | None = None) -> Entry:
    return Entry(path, status.st_size, str(status.st_mtime_ns), link_target)


def _walk(folder: str, prefix: str, above: frozenset[tuple[int, int]], linked: bool = False) -> Iterator[Entry]:
    """Links are followed, since a Hugging Face download is made of them, but never round in a circle."""
    status = os.stat(folder)
    if (identity := (status.st_dev, status.st_ino)) in above:
        return
    with os.scandir(folder) as listing:
        children = sorted(listing, key=lambda child: child.name)
    for child in children:
        try:
            through_link = linked or child.is_symlink()
            if child.is_dir():
                if child.name.startswith(".") or child.name in SYSTEM_FOLDERS:
                    continue
                if len(above) < MAX_FOLDER_DEPTH:
                    yield from _walk(child.path, f"{prefix}{child.name}/", above | {identity}, through_link)
                else:
                    yield Entry(f"{prefix}{child.name}/", 0, "")
            elif child.is_file():
                yield _entry(prefix + child.name, child.stat(), os.path.realpath(child.path) if through_link else None)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                yield Entry(f"{prefix}{child.name}/", 0, "")
            elif error.errno not in (errno.ENOENT, errno.ELOOP):  # gone since the listing, or a link to itself
                raise


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# Users' names as folder names and partition keys.
_PLAIN = re.compile(r"[A-Za-z0-9]+([ _.-]{1,2}[A-Za-z0-9]+)*")
MAX_PLAIN_LENGTH = 80


def safe_name(name: str) -> str:
    """A plain name stays as it is. Any other becomes a readable part, a tilde and a hash of the whole."""
    if len(name) <= MAX_PLAIN_LENGTH and _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}~{hashlib.sha256(name.encode('utf-8', 'surrogatepass')).hexdigest()[:16]}"


# Another path to a folder, for a library that would take characters of the real one for syntax.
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
