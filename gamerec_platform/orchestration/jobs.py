"""One job for each kind of partition. A run selects the assets that it needs from its job."""

import dagster as dg

from gamerec_platform.orchestration.assets import releases
from gamerec_platform.orchestration.assets.card import dataset_card
from gamerec_platform.orchestration.assets.catalog import catalog
from gamerec_platform.orchestration.assets.export import training_export
from gamerec_platform.orchestration.assets.sessions import SESSION_ASSETS

SESSION_JOB = "session_job"
ASSETS_BY_JOB: dict[str, list[dg.AssetsDefinition]] = {
    SESSION_JOB: SESSION_ASSETS,
    "references_job": [releases.terrain_prompts, releases.reference_motion],
    "release_job": [releases.release_membership, releases.vendi_contributions],
    "coverage_job": [releases.coverage_maps],
    "catalog_job": [catalog],
    "card_job": [dataset_card],
    "export_job": [training_export],
}
ASSETS = [asset for assets in ASSETS_BY_JOB.values() for asset in assets]
JOBS = {name: dg.define_asset_job(name, assets) for name, assets in ASSETS_BY_JOB.items()}
SESSION_KEYS = {key for asset in SESSION_ASSETS for key in asset.keys}


def job_of(asset: str) -> str:
    return next(
        name for name, assets in ASSETS_BY_JOB.items() if any(dg.AssetKey(asset) in each.keys for each in assets)
    )
