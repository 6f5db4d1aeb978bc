"""Lay vectors out in a plane with UMAP, and place new ones on such a map."""

import threading
import warnings

import numpy as np

from gamerec_platform.model.settings import CoverageSettings

PLACED_AMONG = 3  # neighbours
DISTANCES_MB = 256  # So many are worked out at once, and sorting them takes three times that.
# Numba's default threading layer aborts the process when two threads enter it at once.
_numba_turn = threading.Lock()


def _nearest(vectors: np.ndarray, among: np.ndarray, count: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and the rows of each vector's nearest."""
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    with config_context(working_memory=DISTANCES_MB):
        return NearestNeighbors(n_neighbors=count, metric=metric).fit(among).kneighbors(vectors)


def lay_out(vectors: np.ndarray, metric: str, settings: CoverageSettings) -> np.ndarray:
    """Return a position in the plane for each row. There must be more distinct rows than `settings.neighbours`."""
    from umap import UMAP  # The first import after an installation compiles for about a minute.

    # Exact neighbours spare the compilation of UMAP's approximate search, and depend on no seed.
    distances, neighbours = _nearest(vectors, vectors, settings.neighbours, metric)
    with _numba_turn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"precomputed_knn\[2\]")  # Only its `transform` needs that.
        mapper = UMAP(
            n_neighbors=settings.neighbours,
            min_dist=settings.min_dist,
            metric=metric,
            init="pca",  # Titles often share no neighbours, and a spectral start scatters such islands at random.
            compatibility_layout=True,  # The algorithm as published, so that maps compare with other people's.
            random_state=settings.seed,
            n_jobs=1,
            precomputed_knn=(neighbours.astype(np.int32), distances.astype(np.float32)),
        )
        return mapper.fit_transform(vectors).astype(np.float64)


def place(vectors: np.ndarray, positions: np.ndarray, metric: str) -> np.ndarray:
    """Fills in the rows of `positions` that are NaN. A mean would land between islands; a median stays on one."""
    if (is_new := np.isnan(positions[:, 0])).any():
        _, nearest = _nearest(vectors[is_new], vectors[~is_new], PLACED_AMONG, metric)
        positions[is_new] = np.median(positions[~is_new][nearest], axis=1)
    return positions
