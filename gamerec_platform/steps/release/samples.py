"""The samples that maps, scores and selections are made from. Their vectors stay in the store until they are needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.contribution import common_spacing, rows_by_value
from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.model.settings import SampleSettings
from gamerec_platform.steps.declaration import AUDIT, EMBEDDINGS, Member
from gamerec_platform.steps.stored import embedding_matrix

SAMPLE_KEY = ["session_id", "frame"]
IN_ORDER = [(column, "ascending") for column in SAMPLE_KEY]
LISTED = pa.schema(column for column in EMBEDDED_SAMPLES if not column.name.endswith("_embedding"))

Reader = Callable[[str, list[str]], pa.Table]  # It gives these columns of this session's embeddings.


@dataclass(frozen=True)
class Samples:
    """A table with each sample's `session_id` and `frame`. `samples[rows]` reads the vectors of those rows."""

    table: pa.Table
    read: Reader
    column: str = "rgb_embedding"

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        found = None
        for places, vectors in self._by_session(self.table.select(SAMPLE_KEY).take(rows)):
            matrix = embedding_matrix(vectors, None if found is None else found.shape[1])
            if found is None:
                found = np.empty((len(rows), matrix.shape[1]), np.float32)
            found[places] = matrix
        return np.empty((0, 0), np.float32) if found is None else found

    def has_vector(self) -> np.ndarray:
        flags = np.zeros(len(self), bool)
        for places, vectors in self._by_session(self.table):
            flags[places] = vectors.is_valid()
        return flags

    def where(self, flags: np.ndarray) -> Self:
        return replace(self, table=self.table.filter(flags))

    def in_order(self) -> Self:
        return replace(self, table=self.table.sort_by(IN_ORDER))

    def _by_session(self, keys: pa.Table) -> Iterator[tuple[np.ndarray, pa.ChunkedArray]]:
        sessions, frames = keys["session_id"].combine_chunks().dictionary_encode(), keys["frame"].combine_chunks()
        for name, places in zip(
            sessions.dictionary.to_pylist(), rows_by_value(sessions.indices.to_numpy()), strict=True
        ):
            stored = self.read(name, ["frame", self.column])
            yield places, stored[self.column].take(pc.index_in(frames.take(places), stored["frame"]))


def embedded_samples(members: Sequence[Member]) -> Samples:
    """Return the samples of these sessions that are not blank, with each one's `title` and `stands_for_s`."""
    parts = [LISTED.empty_table()]
    for member in members:
        samples = member.outputs["frame_samples"].table("samples", [*SAMPLE_KEY, "is_blank"])
        stands_for_s, shown = _kept_s(member) / max(len(samples), 1), samples.filter(pc.invert(samples["is_blank"]))
        parts.append(conform(LISTED, shown, title=member.record.settings.title, stands_for_s=stands_for_s))
    outputs = {member.record.session_id: member.outputs[EMBEDDINGS] for member in members}
    table = pa.concat_tables(parts).combine_chunks()
    return Samples(table, lambda session_id, columns: outputs[session_id].table(EMBEDDINGS, columns))


def _kept_s(member: Member) -> float:
    (audit,) = member.outputs[AUDIT].table("audits", ["sync_status", "duration_s", "aligned_s"]).to_pylist()
    return float(audit["aligned_s" if audit["sync_status"] == "partial" else "duration_s"])


def at_one_density(samples: Samples, group: str, sampling: SampleSettings) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each sample's value in the column `group`, its share of the common spacing, and that spacing."""
    groups, stands_for_s = samples.table[group].to_numpy().astype(str), samples.table["stands_for_s"].to_numpy()
    spacing_s = common_spacing(groups, stands_for_s, sampling)
    return groups, stands_for_s / spacing_s, spacing_s
