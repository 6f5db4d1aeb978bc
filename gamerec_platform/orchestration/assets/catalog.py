"""The SQL models and the catalog that holds them. They are built together, and swapped in at once."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from gamerec_platform.catalog import CheckFailed, Model, load_models
from gamerec_platform.orchestration.assets import releases, sessions
from gamerec_platform.orchestration.assets.sessions import Place
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.snapshot import Snapshot

CATALOG = dg.AssetKey("catalog")
CHECK = "sql_checks_pass"
_WRITERS = {
    sessions.recordings.key: ("recordings", "coop_pairs"),
    sessions.sync_audit.key: ("audits", "findings", "sync_windows", "files"),
    sessions.frame_tables.key: (
        "frames",
        "input_events",
        "game_events",
        "game_state",
        "action_spans",
        "key_bindings",
        "findings",
    ),
    sessions.camera_motion.key: ("motion_windows",),
    sessions.frame_samples.key: ("samples",),
    sessions.embeddings.key: ("embeddings",),
    releases.release_membership.key: ("releases", "release_members"),
    releases.terrain_prompts.key: ("terrain_prompts",),
    releases.reference_motion.key: ("reference_windows",),
    releases.coverage_maps.key: ("coverage_maps", "coverage_points", "coverage_cells"),
    releases.vendi_contributions.key: (
        "title_contributions",
        "session_contributions",
        "title_similarities",
        "near_duplicates",
    ),
}
_MODELS = {model.name: model for model in load_models() if model.layer != "checks"}  # in dependency order


def _key(model: Model) -> dg.AssetKey:
    return dg.AssetKey([model.layer, model.name])


def _spec(model: Model) -> dg.AssetSpec:
    columns = [dg.TableColumn(name, type="", description=text) for name, text in model.columns.items()]
    return dg.AssetSpec(
        _key(model),
        deps=[
            *(_key(_MODELS[name]) for name in model.models),
            *(asset for asset, sources in _WRITERS.items() if set(sources) & set(model.sources)),
        ],
        description=model.description,
        group_name="sql_models",
        kinds={"duckdb"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)} if columns else {},
    )


@dg.multi_asset(
    specs=[
        *map(_spec, _MODELS.values()),
        dg.AssetSpec(
            CATALOG,
            deps=[_key(model) for model in _MODELS.values() if model.layer == "marts"],
            description="catalog.duckdb. A failing check leaves the last good one in place.",
            group_name="outputs",
            kinds={"duckdb"},
        ),
    ],
    check_specs=[dg.AssetCheckSpec(CHECK, asset=CATALOG, description="No query in dbt_like_sql/checks returns a row.")],
)
def catalog(workplace: Place) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    step = CatalogStep(Snapshot.live(workplace.home))
    try:
        rows = step.ensure()
    except CheckFailed as error:
        yield dg.AssetCheckResult(check_name=CHECK, asset_key=CATALOG, passed=False, metadata={"offenders": str(error)})
        raise
    for model in _MODELS.values():
        metadata = {"dagster/row_count": rows[model.name]} if model.name in rows else {}
        yield dg.MaterializeResult(asset_key=_key(model), metadata=metadata)
    summary: dict[str, Any] = {name: rows[name] for name in ("sessions", "frames")}
    summary["path"] = dg.MetadataValue.path(step.path)
    yield dg.MaterializeResult(asset_key=CATALOG, metadata=summary, data_version=dg.DataVersion(step.fingerprint))
    yield dg.AssetCheckResult(check_name=CHECK, asset_key=CATALOG, passed=True)
