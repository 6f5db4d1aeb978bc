"""The frame map and the scene coverage of a release, alone or against another."""

import inspect
import threading
import warnings
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa

from gamerec_platform.model.schemas import COVERAGE_CELLS, COVERAGE_MAPS, COVERAGE_POINTS, conform
from gamerec_platform.model.settings import CoverageSettings
from gamerec_platform.steps.stored import embedding_matrix

COVERAGE_VERSION = 1
PLACED_AMONG = 3  # neighbours


def draw_weights(is_member: np.ndarray, draw_size: int, settings: CoverageSettings) -> np.ndarray:
    """Each point's share of all the draws from a release, so that binning them gives the mean of the draws."""
    random, members = np.random.default_rng(settings.seed), np.flatnonzero(is_member)
    drawn = np.concatenate([random.choice(members, draw_size, replace=False) for _ in range(settings.draws)])
    return np.bincount(drawn, minlength=len(is_member)) / len(drawn)


def occupied_cells(positions: np.ndarray, weights: dict[str, np.ndarray], main_grid: int) -> pa.Table:
    """A row for each cell that any release occupies, with a column of shares for each key of `weights`."""
    tables = []
    for grid in (main_grid // 2, main_grid, main_grid * 2):
        shares = {
            name: np.histogram2d(positions[:, 0], positions[:, 1], bins=grid, weights=weight)[0]
            for name, weight in weights.items()
        }
        x, y = np.nonzero(np.sum(list(shares.values()), axis=0))
        cells = {"grid": np.full(len(x), grid), "is_main_grid": np.full(len(x), grid == main_grid)}
        tables.append(pa.table(cells | {"cell_x": x, "cell_y": y} | {name: s[x, y] for name, s in shares.items()}))
    return pa.concat_tables(tables)


# UMAP, with a short start.

# Numba's default threading layer aborts the process when two threads enter it at once.
_numba_turn = threading.Lock()


def lay_out(vectors: np.ndarray, metric: str, settings: CoverageSettings) -> np.ndarray:
    """A position in the plane for each row. There must be more distinct rows than `settings.neighbours`."""
    from sklearn.neighbors import NearestNeighbors

    # Exact neighbours spare the compilation of UMAP's approximate search, and depend on no seed.
    search = NearestNeighbors(n_neighbors=settings.neighbours, metric=metric).fit(vectors)
    distances, neighbours = search.kneighbors(vectors)
    with _numba_turn, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"precomputed_knn\[2\]")  # Only its `transform` needs that.
        mapper = _umap_class()(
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


@cache
def _umap_class() -> Any:
    """Import UMAP so that numba compiles only the functions that get called.

    UMAP and pynndescent declare signatures on dozens of functions that a map never reaches, and numba compiles
    each of them during the first import, which takes over a minute. Without a signature it waits for a call.
    """
    import numba

    njit: Any = numba.njit

    def njit_on_first_call(*function_or_signature: Any, **options: Any) -> Any:
        return njit(*filter(inspect.isfunction, function_or_signature), **options)

    with mock.patch.object(numba, "njit", njit_on_first_call):
        from umap import UMAP
    return UMAP


# From the samples of one or two releases to the coverage tables.
SAMPLE_KEY = ["session_id", "frame"]
IN_ORDER = [(column, "ascending") for column in SAMPLE_KEY]


def map_coverage(
    release: str,
    against: str | None,
    samples: pa.Table,
    against_samples: pa.Table | None,
    prompts: pa.Table,
    settings: CoverageSettings,
    fitted: pa.Table | None = None,
) -> dict[str, pa.Table]:
    """`coverage_maps`, `coverage_points` and `coverage_cells` for EMBEDDED_SAMPLES and TERRAIN_PROMPTS.

    The `fitted` points of an earlier map stay where they are, and the other samples are placed among them.
    """

    def tables(summary: dict[str, Any], points: pa.Table, cells: pa.Table) -> dict[str, pa.Table]:
        pair = {"release": release, "against": against}
        return {
            "coverage_maps": pa.Table.from_pylist([pair | summary], COVERAGE_MAPS),
            "coverage_points": conform(COVERAGE_POINTS, points, **pair),
            "coverage_cells": conform(COVERAGE_CELLS, cells, **pair),
        }

    def no_map(reason: str) -> dict[str, pa.Table]:
        return tables({"points": 0, "reason": reason}, COVERAGE_POINTS.empty_table(), COVERAGE_CELLS.empty_table())

    if not len(samples):
        return no_map("the release has no embedded samples that are not blank")
    if against_samples is not None and not len(against_samples):
        return no_map("the release to compare against has no embedded samples that are not blank")
    points = _one_point_a_sample(samples, against_samples)
    looks = embedding_matrix(points["rgb_embedding"])
    scenes = looks @ embedding_matrix(prompts.sort_by("terrain")["embedding"], looks.shape[1]).T
    if (distinct := len(np.unique(scenes.round(5), axis=0))) <= settings.neighbours:
        return no_map(f"a map needs more than {settings.neighbours} distinct samples, and has {distinct}")

    if fitted is None or len(fitted) <= settings.neighbours:
        placed, frame_map, scene_map = 0, lay_out(looks, "cosine", settings), lay_out(scenes, "euclidean", settings)
    else:
        known = points.select(SAMPLE_KEY).join(fitted, SAMPLE_KEY).sort_by(IN_ORDER)
        frame_map, scene_map = (
            place(vectors, np.column_stack([known[f"{name}_x"], known[f"{name}_y"]]), metric)
            for name, vectors, metric in (("map", looks, "cosine"), ("scene", scenes, "euclidean"))
        )
        placed = known["map_x"].null_count
    members = {"share": points["in_release"].to_numpy()}
    if against_samples is not None:
        members["against_share"] = points["in_against"].to_numpy()
    draw_size = min(int(is_member.sum()) for is_member in members.values())
    weights = {name: draw_weights(is_member, draw_size, settings) for name, is_member in members.items()}

    summary: dict[str, Any] = {"points": len(points), "draws": settings.draws, "draw_size": draw_size}
    summary["placed_points"] = placed
    for axis, in_frame_map, in_scene_map in zip("xy", frame_map.T, scene_map.T, strict=True):
        summary |= {f"scene_{axis}_min": in_scene_map.min(), f"scene_{axis}_max": in_scene_map.max()}
        points = points.append_column(f"map_{axis}", [in_frame_map]).append_column(f"scene_{axis}", [in_scene_map])
    return tables(summary, points, occupied_cells(scene_map, weights, settings.grid))


def _one_point_a_sample(samples: pa.Table, against_samples: pa.Table | None) -> pa.Table:
    """In a fixed order, because the order of the rows changes a UMAP."""
    both = samples if against_samples is None else pa.concat_tables([samples, against_samples])
    sources = (
        both.select(SAMPLE_KEY)
        .append_column("row", [np.arange(len(both))])
        .group_by(SAMPLE_KEY)
        .aggregate([("row", "min"), ("row", "max")])
        .sort_by(IN_ORDER)
    )
    first, last = sources["row_min"].to_numpy(), sources["row_max"].to_numpy()
    points = both.select([*SAMPLE_KEY, "rgb_embedding"]).take(first)
    return points.append_column("in_release", [first < len(samples)]).append_column(
        "in_against", [last >= len(samples)]
    )
