"""From the samples of one or two releases to the coverage tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.coverage.cells import draw_weights, occupied_cells
from gamerec_platform.coverage.layout import lay_out
from gamerec_platform.embedding_matrix import embedding_matrix
from gamerec_platform.schemas import conform
from gamerec_platform.schemas.release_tables import COVERAGE_CELLS, COVERAGE_MAPS, COVERAGE_POINTS
from gamerec_platform.settings.analysis import CoverageSettings

SAMPLE_KEY = ["session_id", "frame"]


def map_coverage(
    release: str,
    against: str | None,
    samples: pa.Table,
    against_samples: pa.Table | None,
    prompts: pa.Table,
    settings: CoverageSettings,
) -> dict[str, pa.Table]:
    """`coverage_maps`, `coverage_points` and `coverage_cells` for EMBEDDED_SAMPLES and TERRAIN_PROMPTS."""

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

    frame_map, scene_map = lay_out(looks, "cosine", settings), lay_out(scenes, "euclidean", settings)
    members = {"share": points["in_release"].to_numpy()}
    if against_samples is not None:
        members["against_share"] = points["in_against"].to_numpy()
    draw_size = min(int(is_member.sum()) for is_member in members.values())
    weights = {name: draw_weights(is_member, draw_size, settings) for name, is_member in members.items()}

    summary: dict[str, Any] = {"points": len(points), "draws": settings.draws, "draw_size": draw_size}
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
        .sort_by([(column, "ascending") for column in SAMPLE_KEY])
    )
    first, last = sources["row_min"].to_numpy(), sources["row_max"].to_numpy()
    points = both.select([*SAMPLE_KEY, "rgb_embedding"]).take(first)
    return points.append_column("in_release", [first < len(samples)]).append_column(
        "in_against", [last >= len(samples)]
    )
