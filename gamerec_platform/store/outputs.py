"""Immutable outputs, under `stage/owner/fingerprint/`. One counts once its manifest, written last, is there."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from gamerec_platform.store.location import Location

MANIFEST = "manifest.json"


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts), sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Result:
    """What a stage returns: tables, and a few facts that fit in JSON."""

    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)


class Output:
    def __init__(self, outputs: Location, path: str) -> None:
        self.path = path
        self.folder = outputs / path

    def is_complete(self) -> bool:
        try:
            return bool(self._manifest)
        except FileNotFoundError:
            return False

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

    def read(self) -> Result:
        return Result({name: self.table(name) for name in self.rows}, self.facts)

    def write(self, result: Result) -> None:
        for name, table in result.tables.items():
            buffer = pa.BufferOutputStream()
            # A dictionary of measurements is slower to write, and larger, than the values themselves.
            repeating = [column.name for column in table.schema if pa.types.is_string(column.type)]
            pq.write_table(table, buffer, compression="zstd", use_dictionary=repeating)
            self.file(name).write_bytes(buffer.getvalue().to_pybytes())
        manifest = {"rows": {name: len(table) for name, table in result.tables.items()}, "facts": result.facts}
        (self.folder / MANIFEST).write_bytes(json.dumps(to_jsonable_python(manifest), indent=1).encode())

    def delete(self) -> None:
        (self.folder / MANIFEST).delete()  # first, so that what a kill leaves of the rest does not count
        self.folder.delete()
