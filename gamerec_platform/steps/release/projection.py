"""Lay vectors out in a plane with UMAP, and place new ones on such a map."""

import threading
import warnings

import numpy as np

from gamerec_platform.model.settings import CoverageSettings

PLACED_AMONG = 3  # neighbours
# Numba's default threading layer aborts the process when two threads enter it at once.
_numba_turn = threading.Lock()


def lay_out(vectors: np.ndarray, metric: str, settings: CoverageSettings) -> np.ndarray:
    """Return a position in the plane for each row. There must be more distinct rows than `settings.neighbours`."""
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP  # The first import after an installation compiles for about a minute.

    # Exact neighbours spare the compilation of UMAP's approximate search, and depend on no seed.
    search = NearestNeighbors(n_neighbors=settings.neighbours, metric=metric).fit(vectors)
    distances, neighbours = search.kneighbors(vectors)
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
    from sklearn.neighbors import NearestNeighbors

    if (is_new := np.isnan(positions[:, 0])).any():
        search = NearestNeighbors(n_neighbors=PLACED_AMONG, metric=metric).fit(vectors[~is_new])
        nearest = search.kneighbors(vectors[is_new], return_distance=False)
        positions[is_new] = np.median(positions[~is_new][nearest], axis=1)
    return positions
