"""Clips for training."""

from pathlib import Path

import dagster as dg

from gamerec_platform.export.manifest import list_left_out
from gamerec_platform.export.options import ExportOptions
from gamerec_platform.orchestration.assets.catalog import CATALOG
from gamerec_platform.orchestration.assets.sessions import Context, Place
from gamerec_platform.orchestration.partitions import RELEASES, releases_of
from gamerec_platform.pipeline.export_step import export_folder, make_export
from gamerec_platform.pipeline.snapshot import Snapshot


class ExportConfig(dg.Config):
    """The flags of `gamerec export`."""

    format: str = ExportOptions.format
    out: str | None = None
    clip_seconds: float = ExportOptions.clip_seconds
    fps: int = ExportOptions.fps
    size: list[int] | None = None
    depth: bool = False
    without: list[str] = []
    include_unverified: bool = False
    split: list[float] = list(ExportOptions.split)
    seed: int = ExportOptions.seed
    anonymize: bool = False


@dg.asset(partitions_def=RELEASES, group_name="outputs", deps=[CATALOG])
def training_export(context: Context, config: ExportConfig, workplace: Place) -> dg.MaterializeResult:
    """A release's clips as WebDataset or LeRobot. It goes on from where an earlier run into the folder stopped."""
    release, _ = releases_of(workplace.home, context.partition_key)
    options = ExportOptions.of(config)
    out = Path(config.out) if config.out else export_folder(workplace.home, release, options)
    manifest = make_export(Snapshot.of(workplace.home, release), release, options, out, workplace.progress)
    return dg.MaterializeResult(
        metadata={
            "path": dg.MetadataValue.path(out),
            "format": options.format,
            "sessions": len(manifest.sessions),
            "clips": sum(session.clips for session in manifest.sessions),
            "left out": list_left_out(manifest.left_out),
            "anonymized": options.anonymize,
        },
        data_version=dg.DataVersion(manifest.fingerprint),
    )
