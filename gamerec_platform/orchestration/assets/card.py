"""The dataset card."""

from pathlib import Path

import dagster as dg

from gamerec_platform.orchestration.assets.catalog import CATALOG
from gamerec_platform.orchestration.assets.sessions import Context, Place
from gamerec_platform.orchestration.partitions import PAIRS, releases_of
from gamerec_platform.pipeline.card_step import make_card
from gamerec_platform.pipeline.snapshot import Snapshot


class CardConfig(dg.Config):
    anonymize: bool = False
    out: str | None = None


@dg.asset(partitions_def=PAIRS, group_name="outputs", deps=[CATALOG])
def dataset_card(context: Context, config: CardConfig, workplace: Place) -> dg.MaterializeResult:
    """A Hugging Face README with its figures, metadata and explorer. Every number is read from the catalog."""
    release, against = releases_of(workplace.home, context.partition_key)
    snapshot = Snapshot.of(workplace.home, release, against)
    readme = make_card(snapshot, release, against, config.anonymize, Path(config.out) if config.out else None)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(readme), "anonymized": config.anonymize})
