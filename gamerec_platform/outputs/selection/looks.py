"""The look of each clip, which is the mean embedding of its samples at unit length."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

from gamerec_platform.build.cores import available_cores
from gamerec_platform.contribution import Vectors
from gamerec_platform.steps.release.samples import Reader, Samples

MOST_EXACT_BYTES = 2e9  # Looks that take more than this in single precision are held at one byte a number.
CLIPS_A_READ = 4096
MOST_READERS = 8
OF_CLIPS = """
    select place, session_id, frame
    from clip_samples join places using (clip_id)
    semi join (from sampled_frames where embedding_length is not null) using (session_id, frame)
    order by place, frame"""


@dataclass(frozen=True)
class StoredLooks:
    """Each look is read from the store when it is asked for."""

    samples: Samples  # Each clip's follow those of the clip before it.
    counts: np.ndarray
    firsts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        edges = np.append(0, np.cumsum(self.counts[rows]))
        places = np.arange(edges[-1])
        vectors = self.samples[places + np.repeat(self.firsts[rows] - edges[:-1], self.counts[rows])]
        sums = csr_array((np.ones(len(places), np.float32), places, edges)) @ vectors
        sums /= np.sqrt(np.vecdot(sums, sums))[:, None]
        return sums


@dataclass(frozen=True)
class RoundedLooks:
    """Each is stretched over the range of a byte, and has the scale that brings it back to unit length."""

    codes: np.ndarray
    scales: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        vectors = self.codes[rows].astype(np.float32)
        vectors *= self.scales[rows, None]
        return vectors

    def __setitem__(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        codes = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True)))
        self.codes[rows], self.scales[rows] = codes, np.vecdot(codes, codes) ** -0.5


def register_places(db: duckdb.DuckDBPyConnection, clips: pa.Table) -> None:
    """Make the table `places`, by which a query can give its rows in the order of these clips."""
    db.register("places", pa.table({"clip_id": clips["clip_id"], "place": np.arange(len(clips))}))


def looks_of(db: duckdb.DuckDBPyConnection, clips: pa.Table, read: Reader) -> StoredLooks | None:
    """Return None unless each of the clips has an embedded sample."""
    register_places(db, clips)
    samples = db.sql(OF_CLIPS).to_arrow_table()
    counts = np.bincount(samples["place"], minlength=len(clips))
    if not counts.all():
        return None
    return StoredLooks(Samples(samples.drop_columns("place").combine_chunks(), read), counts, counts.cumsum() - counts)


def in_memory(looks: Vectors, text: np.ndarray | None) -> tuple[Vectors, np.ndarray]:
    """Return all the looks, and each one's exact cosine to the text, which is zero without a text."""
    shape, nearness = (len(looks), looks[np.arange(1)].shape[1]), np.zeros(len(looks))
    held: np.ndarray | RoundedLooks
    if 4 * shape[0] * shape[1] <= MOST_EXACT_BYTES:
        held = np.empty(shape, np.float32)
    else:
        held = RoundedLooks(np.empty(shape, np.int8), np.empty(len(looks), np.float32))

    def read(start: int) -> None:
        rows = np.arange(start, min(start + CLIPS_A_READ, len(looks)))
        held[rows] = vectors = looks[rows]
        if text is not None:
            nearness[rows] = np.vecdot(vectors, text)

    with ThreadPoolExecutor(min(available_cores(), MOST_READERS)) as pool:
        list(pool.map(read, range(0, len(looks), CLIPS_A_READ)))
    return held, nearness
