"""Immutable outputs, under `name/owner/fingerprint/`. One counts once its manifest, written last, is there."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json, to_jsonable_python

from gamerec_platform.store.location import LocalLocation, Location

MANIFEST = "manifest.json"
THREADED_BYTES = 1 << 18  # A smaller file is read in less time than it takes to hand its columns to threads.
_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(_CANONICAL.encode(to_jsonable_python(parts)).encode()).hexdigest()[:20]


def as_parquet(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    # A dictionary of measurements is slower to write, and larger, than the values themselves.
    repeating = [column.name for column in table.schema if pa.types.is_string(column.type)]
    pq.write_table(table, buffer, compression="zstd", use_dictionary=repeating, write_page_checksum=True)
    return buffer.getvalue().to_pybytes()


def from_parquet(data: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    return file.read(columns, use_threads=len(data) > THREADED_BYTES)


@dataclass(frozen=True)
class Result:
    """What a step returns: tables, and a few facts that fit in JSON. It is read as a stored `Output` is."""

    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    sides: Mapping[str, "Result"] = field(default_factory=dict)  # see `Step.sides`

    @property
    def rows(self) -> dict[str, int]:
        return {name: len(table) for name, table in self.tables.items()}

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.tables[name].select(columns) if columns else self.tables[name]

    def read(self, names: Iterable[str] | None = None) -> "Result":
        return Result({name: self.tables[name] for name in names or self.tables}, self.facts)


class Output:
    def __init__(self, outputs: Location, path: str) -> None:
        self.path = path
        self.folder = outputs / path
        self._is_whole = False
        self._stored: dict[str, Any] | None = None

    def is_complete(self) -> bool:
        """One that has lost a file, or whose file is damaged, is not, and so is made again."""
        if not self._is_whole:
            try:
                self._is_whole = self._is_on_disk() if isinstance(self.folder, LocalLocation) else self._is_listed()
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError, KeyError, TypeError, ValueError):
                return False
        return self._is_whole

    def _is_listed(self) -> bool:
        """One request lists a remote folder."""
        found = {entry.path: entry.size for entry in self.folder.walk()}
        if MANIFEST not in found:
            return False
        written = self._manifest.get("bytes", {})
        return all((size := found[f"{table}.parquet"]) == written.get(table, size) for table in self.rows)

    def _is_on_disk(self) -> bool:
        folder = self.folder.uri
        finished_ns = os.stat(f"{folder}/{MANIFEST}").st_mtime_ns  # noqa: PTH116
        written = self._manifest.get("bytes", {})
        for table in self.rows:
            status = os.stat(path := f"{folder}/{table}.parquet")  # noqa: PTH116  # A `Path` would triple the time.
            if status.st_size != written.get(table, status.st_size):
                return False
            if status.st_mtime_ns > finished_ns and not self._is_sound(table, path, finished_ns):
                return False
        return True

    def _is_sound(self, table: str, path: str, finished_ns: int) -> bool:
        """A file that was touched after it was finished is read once from end to end."""
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                is_sound = sum(map(len, file.iter_batches())) == self.rows[table]
        except OSError as error:
            if error.errno:  # the disk's fault, not the file's
                raise
            return False
        if is_sound:
            with suppress(OSError):
                os.utime(path, ns=(finished_ns, finished_ns))
        return is_sound

    @property
    def _manifest(self) -> dict[str, Any]:
        if self._stored is None:
            self._stored = from_json((self.folder / MANIFEST).read_bytes())
        return self._stored

    @property
    def facts(self) -> dict[str, Any]:
        return self._manifest["facts"]

    @property
    def rows(self) -> dict[str, int]:
        return self._manifest["rows"]

    @property
    def owner(self) -> str:
        """Return the key of its session or its release."""
        return self.path.split("/")[1]

    def size_of(self, table: str) -> int | None:
        """Return the bytes of a table's file. The earliest manifests do not tell them."""
        return self._manifest.get("bytes", {}).get(table)

    def file(self, table: str) -> Location:
        return self.folder / f"{table}.parquet"

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return from_parquet(self.file(name).read_bytes(), columns)

    def read(self, names: Iterable[str] | None = None) -> Result:
        return Result({name: self.table(name) for name in names or self.rows}, self.facts)

    def write(self, result: Result) -> None:
        sizes = {}
        for name, table in result.tables.items():
            self.file(name).write_bytes(data := as_parquet(table))
            sizes[name] = len(data)
        self._stored = to_jsonable_python({"rows": result.rows, "bytes": sizes, "facts": result.facts})
        (self.folder / MANIFEST).write_bytes(json.dumps(self._manifest, indent=1).encode())

    def delete(self) -> None:
        (self.folder / MANIFEST).delete()  # first, so that what a kill leaves of the rest does not count
        self.folder.delete()


Readable = Output | Result
