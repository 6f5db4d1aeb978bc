"""The SQL models and the catalog that holds them. They are built together, and swapped in at once."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from gamerec_platform.build.catalog import CatalogStep, models, writers
from gamerec_platform.catalog.checks import IDS_SHOWN, CheckFailed, check_queries
from gamerec_platform.orchestration.assets.common import Place

CATALOG = dg.AssetKey("catalog")


def catalog_asset() -> dg.AssetsDefinition:
    everything, written_by = models(), writers()
    built = [model for model in everything if model.layer != "checks"]  # in dependency order
    keys = {model.name: dg.AssetKey([model.layer, model.name]) for model in built}
    specs = [
        dg.AssetSpec(
            keys[model.name],
            deps=[
                *map(keys.__getitem__, model.models),
                *sorted({asset for name in model.sources for asset in written_by[name]}),
            ],
            description=model.description,
            group_name="sql_models",
            kinds={"duckdb"},
            metadata={
                "dagster/column_schema": dg.TableSchema(
                    [dg.TableColumn(name, "", text) for name, text in model.columns.items()]
                )
            },
        )
        for model in built
    ]
    checks = [
        dg.AssetCheckSpec(
            name,
            asset=keys.get(model.name, CATALOG),
            description=f"No two rows share their {', '.join(model.grain)}."
            if model.name in keys
            else model.description,
        )
        for name, (model, _) in check_queries(everything).items()
    ]
    whole = dg.AssetSpec(
        CATALOG,
        deps=[keys[model.name] for model in built if model.layer == "marts"],
        description="catalog.duckdb. A failing check leaves the last good one in place.",
        group_name="outputs",
        kinds={"duckdb"},
    )

    def results(offenders: dict[str, list[str]]) -> Iterator[dg.AssetCheckResult]:
        for check in checks:
            found = {"offenders": offenders[check.name][:IDS_SHOWN]} if check.name in offenders else {}
            yield dg.AssetCheckResult(
                check_name=check.name, asset_key=check.asset_key, passed=not found, metadata=found
            )

    @dg.multi_asset(specs=[*specs, whole], check_specs=checks)
    def catalog(workplace: Place) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        step = CatalogStep(workplace.snapshot())
        try:
            rows = step.ensure()
        except CheckFailed as error:
            yield from results(error.offenders)
            raise
        for name, key in keys.items():
            yield dg.MaterializeResult(
                asset_key=key, metadata={"dagster/row_count": rows[name]} if name in rows else {}
            )
        summary: dict[str, Any] = {name: rows[name] for name in ("sessions", "frames")}
        summary["path"] = dg.MetadataValue.path(step.path)
        yield dg.MaterializeResult(asset_key=CATALOG, metadata=summary, data_version=dg.DataVersion(step.fingerprint))
        yield from results({})

    return catalog
