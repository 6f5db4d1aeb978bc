"""Immutable outputs, under `name/owner/fingerprint/`. One counts once its manifest, written last, is there."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from gamerec_platform.model.packed import PART_ROWS, PackedTable
from gamerec_platform.store.location import Entry, LocalLocation, Location

MANIFEST = "manifest.json"


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts), sort_keys=True).encode()).hexdigest()[:20]


def as_parquet(table: pa.Table | PackedTable) -> bytes:
    buffer = pa.BufferOutputStream()
    # A dictionary of measurements is slower to write, and larger, than the values themselves.
    repeating = [column.name for column in table.schema if pa.types.is_string(column.type)]
    with pq.ParquetWriter(
        buffer, table.schema, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    ) as writer:
        for part in table.parts() if isinstance(table, PackedTable) else [table]:
            writer.write_table(part)
    return buffer.getvalue().to_pybytes()


@dataclass(frozen=True)
class Result:
    """What a step returns: tables, and a few facts that fit in JSON. It is read as a stored `Output` is."""

    tables: Mapping[str, pa.Table] = field(default_factory=dict)  # One with millions of rows is a `PackedTable`.
    facts: Mapping[str, Any] = field(default_factory=dict)
    sides: Mapping[str, "Result"] = field(default_factory=dict)  # see `Step.sides`

    @property
    def rows(self) -> dict[str, int]:
        return {name: len(table) for name, table in self.tables.items()}

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        table = self.tables[name].select(columns) if columns else self.tables[name]
        return table.unpacked() if isinstance(table, PackedTable) else table

    def packed(self, name: str, columns: Sequence[str] | None = None) -> PackedTable:
        return PackedTable.of(self.tables[name].select(columns) if columns else self.tables[name])

    def read(self, names: Iterable[str] | None = None) -> "Result":
        return Result({name: self.tables[name] for name in names or self.tables}, self.facts)


class Output:
    def __init__(self, outputs: Location, path: str) -> None:
        self.path = path
        self.folder = outputs / path
        self._is_whole = False

    def is_complete(self) -> bool:
        """One that has lost a file, or whose file is damaged, is not, and so is made again."""
        if not self._is_whole:
            with suppress(FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
                entries = {entry.path: entry for entry in self.folder.walk()}
                written = entries[MANIFEST]
                self._is_whole = all(self._is_sound(name, entries[f"{name}.parquet"], written) for name in self.rows)
        return self._is_whole

    def _is_sound(self, table: str, entry: Entry, manifest: Entry) -> bool:
        if entry.size != self._manifest.get("bytes", {}).get(table, entry.size):
            return False
        if not isinstance(self.folder, LocalLocation) or int(entry.version) <= int(manifest.version):
            return True
        # It was touched after it was finished, so it is read once from end to end.
        path = self.folder.path / entry.path
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                is_sound = sum(map(len, file.iter_batches())) == self.rows[table]
        except OSError as error:
            if error.errno:  # the disk's fault, not the file's
                raise
            return False
        if is_sound:
            with suppress(OSError):
                os.utime(path, ns=(int(manifest.version),) * 2)
        return is_sound

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return json.loads((self.folder / MANIFEST).read_bytes())

    @property
    def facts(self) -> dict[str, Any]:
        return self._manifest["facts"]

    @property
    def rows(self) -> dict[str, int]:
        return self._manifest["rows"]

    def file(self, table: str) -> Location:
        return self.folder / f"{table}.parquet"

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.file(name).read_bytes())).read(columns)

    def packed(self, name: str, columns: Sequence[str] | None = None) -> PackedTable:
        """Read a table that may have millions of rows."""
        file = pq.ParquetFile(pa.BufferReader(self.file(name).read_bytes()))
        parts = map(pa.table, file.iter_batches(PART_ROWS, columns=columns, use_threads=False))
        return PackedTable.joined(parts if file.metadata.num_rows else [file.read(columns)])

    def read(self, names: Iterable[str] | None = None) -> Result:
        return Result({name: self.table(name) for name in names or self.rows}, self.facts)

    def write(self, result: Result) -> None:
        sizes = {}
        for name, table in result.tables.items():
            self.file(name).write_bytes(data := as_parquet(table))
            sizes[name] = len(data)
        self._manifest = to_jsonable_python({"rows": result.rows, "bytes": sizes, "facts": result.facts})
        (self.folder / MANIFEST).write_bytes(json.dumps(self._manifest, indent=1).encode())

    def delete(self) -> None:
        (self.folder / MANIFEST).delete()  # first, so that what a kill leaves of the rest does not count
        self.folder.delete()


Readable = Output | Result
