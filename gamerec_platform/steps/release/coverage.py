"""The frame map and the scene coverage of a release, alone or against another."""

from collections.abc import Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.contribution import evenly_in_time
from gamerec_platform.model.schemas import COVERAGE_CELLS, COVERAGE_MAPS, COVERAGE_POINTS, conform
from gamerec_platform.model.settings import CoverageSettings, SampleSettings
from gamerec_platform.steps.declaration import EMBEDDINGS, Member, ReleaseInputs, Step
from gamerec_platform.steps.release.projection import PLACED_AMONG, lay_out, place
from gamerec_platform.steps.release.samples import IN_ORDER, SAMPLE_KEY, Samples, at_one_density, embedded_samples
from gamerec_platform.steps.stored import embedding_matrix
from gamerec_platform.store.outputs import Output, Result, fingerprint

VERSION = 3
PROMPTS = "terrain_prompts"
FITTED = "_fitted"  # This fact of a map lists the embeddings that UMAP saw.
MOST_POINTS = 65_536  # Exact neighbours cost the square of this, and the explorer draws every point.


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


def map_coverage(
    release: str,
    against: str | None,
    samples: Samples,
    against_samples: Samples | None,
    prompts: pa.Table,
    settings: CoverageSettings,
    sampling: SampleSettings,
    fitted: pa.Table | None = None,
) -> dict[str, pa.Table]:
    """`coverage_maps`, `coverage_points` and `coverage_cells` for the samples and TERRAIN_PROMPTS.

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
    # Both releases are thinned together, so that footage which they share is drawn alike.
    every = _one_point_a_sample(samples, against_samples)
    titles, shares, spacing_s = at_one_density(every, "title", sampling)
    is_even = np.isin(np.arange(len(every)), evenly_in_time(titles, shares))
    shown = _shown(every.table, is_even)
    points, looks, is_even = every.table.take(shown), every[shown], is_even[shown]
    scenes = looks @ embedding_matrix(prompts.sort_by("terrain")["embedding"], looks.shape[1]).T
    if (distinct := _distinct(scenes)) <= settings.neighbours:
        return no_map(f"a map needs more than {settings.neighbours} distinct samples, and has {distinct}")

    members = {"share": points["in_release"].to_numpy() & is_even}
    if against_samples is not None:
        members["against_share"] = points["in_against"].to_numpy() & is_even
    draw_size = min(int(is_member.sum()) for is_member in members.values())
    if not draw_size or _distinct(scenes[is_even]) <= PLACED_AMONG:
        return no_map(f"a release is too short for a map, at one frame for every {spacing_s:.3g} s")

    known = None if fitted is None else points.select(SAMPLE_KEY).join(fitted, SAMPLE_KEY).sort_by(IN_ORDER)
    if known is None or len(known) - known["map_x"].null_count <= settings.neighbours:
        placed, frame_map, scene_map = 0, lay_out(looks, "cosine", settings), _scene_map(scenes, is_even, settings)
    else:
        frame_map, scene_map = (
            place(vectors, np.column_stack([known[f"{name}_x"], known[f"{name}_y"]]), metric)
            for name, vectors, metric in (("map", looks, "cosine"), ("scene", scenes, "euclidean"))
        )
        placed = known["map_x"].null_count
    weights = {name: draw_weights(is_member, draw_size, settings) for name, is_member in members.items()}

    summary: dict[str, Any] = {"points": len(points), "draws": settings.draws, "draw_size": draw_size}
    summary |= {"placed_points": placed, "spacing_s": spacing_s}
    for axis, in_frame_map, in_scene_map in zip("xy", frame_map.T, scene_map.T, strict=True):
        summary |= {f"scene_{axis}_min": in_scene_map.min(), f"scene_{axis}_max": in_scene_map.max()}
        points = points.append_column(f"map_{axis}", [in_frame_map]).append_column(f"scene_{axis}", [in_scene_map])
    return tables(summary, points, occupied_cells(scene_map, weights, settings.grid))


def _shown(points: pa.Table, is_even: np.ndarray) -> np.ndarray:
    """Return the rows that a map has room for. A hash picks them, so that most stay as the release grows."""
    rows = points.select(SAMPLE_KEY).append_column("row", [np.arange(len(points))]).append_column("is_even", [is_even])
    with duckdb.connect() as db:
        first = db.from_arrow(rows).order("is_even desc, md5_number(session_id || '@' || frame)").limit(MOST_POINTS)
        return np.sort(first.fetchnumpy()["row"])


def _distinct(scenes: np.ndarray) -> int:
    return len(np.unique(scenes.round(5), axis=0))


def _scene_map(scenes: np.ndarray, is_even: np.ndarray, settings: CoverageSettings) -> np.ndarray:
    """UMAP gives room to whatever has many points, so it sees the evenly spaced ones, and the rest are placed."""
    neighbours = min(settings.neighbours, _distinct(scenes[is_even]) - 1)
    positions = np.full((len(scenes), 2), np.nan)
    positions[is_even] = lay_out(scenes[is_even], "euclidean", settings.model_copy(update={"neighbours": neighbours}))
    return place(scenes, positions, "euclidean")


def _one_point_a_sample(samples: Samples, against_samples: Samples | None) -> Samples:
    """In a fixed order, because the order of the rows changes a UMAP."""
    both = samples.table if against_samples is None else pa.concat_tables([samples.table, against_samples.table])
    sources = (
        both.select(SAMPLE_KEY)
        .append_column("row", [np.arange(len(both))])
        .group_by(SAMPLE_KEY)
        .aggregate([("row", "min"), ("row", "max")])
        .sort_by(IN_ORDER)
    )
    first, last = sources["row_min"].to_numpy(), sources["row_max"].to_numpy()
    points = both.select([*SAMPLE_KEY, "title", "stands_for_s"]).take(first)
    points = points.append_column("in_release", [first < len(samples)])
    points = points.append_column("in_against", [last >= len(samples)])
    ours = set(samples.table["session_id"].unique().to_pylist())

    def read(session_id: str, columns: list[str]) -> pa.Table:
        return (samples if against_samples is None or session_id in ours else against_samples).read(session_id, columns)

    return Samples(points, read)


def _basis(inputs: ReleaseInputs) -> str:
    """Return a fingerprint of all that a map depends on besides its samples."""
    return fingerprint(VERSION, inputs.needed[PROMPTS].path, inputs.settings.coverage, inputs.settings.samples)


def _fitted(members: Sequence[Member], stored: Output) -> list[Member]:
    paths = set(stored.facts[FITTED])
    return [member for member in members if member.outputs[EMBEDDINGS].path in paths]


def _stored_map(inputs: ReleaseInputs) -> Output | None:
    """Return the map that was fitted to most of these samples, if that is at least half of them."""

    def samples(members: Sequence[Member]) -> int:
        return sum(member.outputs[EMBEDDINGS].rows[EMBEDDINGS] for member in members)

    usable = (each for each in inputs.earlier() if each.facts.get("basis") == _basis(inputs))
    best = max(usable, key=lambda each: samples(_fitted(inputs.members, each)), default=None)
    return best if best and 2 * samples(_fitted(inputs.members, best)) >= samples(inputs.members) else None


def _run(inputs: ReleaseInputs) -> Result:
    fitted, points = inputs.members, None
    if stored := inputs.start_from:
        fitted = _fitted(inputs.members, stored)
        names = [member.record.session_id for member in fitted]
        points = stored.table("coverage_points").filter(pc.field("session_id").isin(names))
    ours, theirs = embedded_samples(inputs.members), None if inputs.against is None else embedded_samples(inputs.others)
    prompts, settings = inputs.needed[PROMPTS].table(PROMPTS), inputs.settings.coverage
    tables = map_coverage(
        str(inputs.release), inputs.against, ours, theirs, prompts, settings, inputs.settings.samples, points
    )
    if inputs.against is not None:
        return Result(tables)
    paths = [member.outputs[EMBEDDINGS].path for member in fitted] if len(tables["coverage_points"]) else []
    return Result(tables, {"basis": _basis(inputs), FITTED: paths})


STEP = Step[ReleaseInputs](
    name="coverage_maps",
    version=VERSION,
    description="The UMAP frame map and the scene coverage of a release, alone (`B`) or against another (`B@A`).",
    scope="pair",
    needs=(EMBEDDINGS, PROMPTS),
    settings=lambda inputs: (inputs.settings.coverage, inputs.settings.samples),
    writes={"coverage_maps": COVERAGE_MAPS, "coverage_points": COVERAGE_POINTS, "coverage_cells": COVERAGE_CELLS},
    shortcut=_stored_map,
    run=_run,
    previews=lambda output: {"preview": output.table("coverage_maps")},
)
