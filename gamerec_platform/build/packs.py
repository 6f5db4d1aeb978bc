"""The small files of many sessions as a few large ones, since opening a file costs DuckDB more than reading it."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from gamerec_platform.steps.declaration import Member
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, Result, fingerprint, from_parquet

PACKS = "packs"
SMALL_BYTES = 1 << 17  # A larger file is read where it lies.
FEWEST_IN_A_PACK = 16
USUAL_PACK = 128  # When a session comes or goes, about this many files of a table are read again.


class Packs:
    """A pack is named by the files that it holds, so it is made once. It holds sessions of one title."""

    def __init__(self, home: Path, sessions: Iterable[Member], local: Callable[[Output, str], Path]) -> None:
        """`local` returns the file of an output's table."""
        self._folder, self._local = LocalLocation(home / PACKS), local
        self._used = set[str]()
        titles = {session.record.key: session.record.settings.title for session in sessions}
        # A title's sessions change packs only when their number doubles.
        counts = {title: 1 << (count // USUAL_PACK).bit_length() for title, count in Counter(titles.values()).items()}
        self._groups = {key: (title, zlib.crc32(key.encode()) % counts[title]) for key, title in titles.items()}

    def files(self, table: str, outputs: Iterable[Output]) -> list[Path]:
        """Return files that together hold this table's rows from all these outputs."""
        files, groups = [], defaultdict(list)
        for output in outputs:
            if 0 < (output.size_of(table) or 0) <= SMALL_BYTES:
                groups[self._groups.get(output.owner)].append(output)
            else:
                files.append(self._local(output, table))
        return files + [file for group in groups.values() for file in self._packed(table, group)]

    def _packed(self, table: str, outputs: Sequence[Output]) -> Iterable[Path]:
        if len(outputs) < FEWEST_IN_A_PACK:
            return [self._local(output, table) for output in outputs]
        name = fingerprint(table, [(output.path, output.size_of(table)) for output in outputs])
        pack = Output(self._folder, name)
        if not pack.is_complete():
            parts = [from_parquet(self._local(output, table).read_bytes()) for output in outputs]
            pack.write(Result({table: pa.concat_tables(parts, promote_options="permissive").combine_chunks()}))
        self._used.add(name)
        return [Path(pack.file(table).uri)]

    def drop_unused(self) -> None:
        for name in {entry.path.partition("/")[0] for entry in self._folder.walk()} - self._used:
            Output(self._folder, name).delete()
