"""A home as a sensor sees it, which asks S3 only for listings and for what has changed since the last look.

A command looks at every output of every session. In S3 that is some twenty requests a session, which a tick has no
time for. So a glance takes a session's ledger at its word, and keeps the small files that it reads in memory.
"""

import errno
import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gamerec_platform.steps.registry import output_names
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Entry, Location
from gamerec_platform.store.outputs import MANIFEST
from gamerec_platform.store.s3 import S3Location
from gamerec_platform.store.storage import Storage

READING_S = 20  # One look spends so long on files that it does not know, and leaves the rest to the next.
MOST_KEPT_BYTES = 1 << 18

_kept: dict[tuple[str, ...], tuple[str, bytes]] = {}  # It holds each file's version and bytes from tick to tick.


class StillReading(Exception):
    """This look has run out of time. The next one goes on where it stopped."""


def glance_at(home: Home) -> Home:
    """Return the home for one look. Whatever lies on a disk is read as ever."""
    look = _Look()
    storage = _GlancingStorage(home.storage.settings, home.storage.s3_client, look)
    seen = Home(home.path, home.settings, home.config, storage.s3_client, storage)
    if isinstance(outputs := seen.outputs, _Listed):
        seen.ledgers.keys()  # The listing gives every ledger's version.
        seen.outputs = _Outputs(
            outputs.client, outputs.bucket, outputs.key, look, seen.store, frozenset(output_names())
        )
    return seen


def listed_state(home: Home, key: str) -> tuple[str, ...] | None:
    """Return all that decides what a glance finds of this session, or None where it looks at the outputs themselves."""
    if not isinstance(home.outputs, _Outputs):
        return None
    entries = ((home.store / f"{folder}/{key}.json").stat() for folder in ("sessions", "ledgers"))
    return home.store.uri, *(entry.version if entry else "" for entry in entries)


@dataclass
class _Look:
    listings: dict[str, dict[str, Entry]] = field(default_factory=dict)  # by the folder's address
    spent_s: float = 0
    _counted_to: float = 0

    def listing_of(self, uri: str) -> tuple[dict[str, Entry], str] | None:
        """Return the listing that covers this file, and the file's path in it."""
        folder = uri
        while folder := folder.rpartition("/")[0]:
            if folder in self.listings:
                return self.listings[folder], uri[len(folder) + 1 :]
        return None

    def read(self, name: tuple[str, ...], version: str, fetch: Callable[[], bytes]) -> bytes:
        if (kept := _kept.get(name)) and kept[0] == version:
            return kept[1]
        if self.spent_s > READING_S:
            raise StillReading
        began, data = time.monotonic(), fetch()
        if len(data) < MOST_KEPT_BYTES:
            _kept[name] = version, data
            ended = time.monotonic()  # Requests overlap, and their time counts once.
            self.spent_s, self._counted_to = self.spent_s + ended - max(began, self._counted_to), ended
        return data


@dataclass(frozen=True)
class _Listed(S3Location):
    """What a listing of this look has told is not asked again."""

    look: _Look = field(compare=False, repr=False)

    def walk(self) -> Iterator[Entry]:
        listing = self.look.listings[self.uri] = {entry.path: entry for entry in super().walk()}
        return iter(list(listing.values()))

    def stat(self) -> Entry | None:
        if (covered := self.look.listing_of(self.uri)) is None:
            return super().stat()
        listing, path = covered
        return Entry(self.name, entry.size, entry.version) if (entry := listing.get(path)) else None

    def read_bytes(self) -> bytes:
        return self._read("whole", super().read_bytes)

    def read_range(self, offset: int, size: int) -> bytes:
        fetch = partial(super().read_range, offset, size)
        return fetch() if offset else self._read(str(size), fetch)  # Layouts know a log by its beginning.

    def write_bytes(self, data: bytes) -> None:
        super().write_bytes(data)
        if covered := self.look.listing_of(self.uri):
            listing, path = covered
            listing[path] = Entry(path, len(data), uuid.uuid4().hex)

    def _read(self, part: str, fetch: Callable[[], bytes]) -> bytes:
        if self.look.listing_of(self.uri) is None:
            return fetch()
        if (entry := self.stat()) is None:
            raise OSError(errno.ENOENT, "there is no such key", self.uri)
        return self.look.read((self.uri, part), entry.version, fetch)


@dataclass(frozen=True)
class _Outputs(S3Location):
    """A session's output is there if its ledger names it. Any other is left to a run, which finds what it can reuse."""

    look: _Look = field(compare=False, repr=False)
    store: Location = field(compare=False, repr=False)
    of_sessions: frozenset[str] = field(compare=False, repr=False)

    def walk(self) -> Iterator[Entry]:
        if (ledger := self._ledger) is None:
            yield from super().walk()
        elif ledger.stat() and json.dumps(self._path).encode() in ledger.read_bytes():
            manifest = json.loads(data := (self / MANIFEST).read_bytes())
            yield Entry(MANIFEST, len(data), "")
            yield from (
                Entry(f"{name}.parquet", manifest.get("bytes", {}).get(name, 0), "") for name in manifest["rows"]
            )

    def read_bytes(self) -> bytes:
        if self.name == MANIFEST and (ledger := self._ledger) and (entry := ledger.stat()):
            return self.look.read((self.uri,), entry.version, super().read_bytes)
        return super().read_bytes()

    @property
    def _path(self) -> str:
        return self.uri.removeprefix(f"{self.store.uri}/outputs/")

    @property
    def _ledger(self) -> Location | None:
        """Return that of the session which owns this, or None if no session does."""
        name, *below = self._path.split("/")
        return self.store / f"ledgers/{below[0]}.json" if below and name in self.of_sessions else None


@dataclass(frozen=True)
class _GlancingStorage(Storage):
    look: _Look = field(default_factory=_Look)

    def locate(self, uri: str | Path) -> Location:
        found = super().locate(uri)
        return _Listed(found.client, found.bucket, found.key, self.look) if isinstance(found, S3Location) else found
