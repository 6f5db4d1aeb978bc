"""The assets that are made from the catalog: a selection, a card, an export and a publication."""

from functools import partial

import dagster as dg

from gamerec_platform.model.errors import UsageError
from gamerec_platform.orchestration.assets.catalog import CATALOG
from gamerec_platform.orchestration.assets.common import ACROSS, RUN_EACH, Context, Place, partition_of
from gamerec_platform.orchestration.config import config_schema, options_of
from gamerec_platform.orchestration.partitions import PAIRS, RELEASES, SELECTIONS, releases_of
from gamerec_platform.outputs.card.of_release import CardRequest, make_card
from gamerec_platform.outputs.export.manifest import list_barred, list_left_out
from gamerec_platform.outputs.export.of_release import export_folder, export_options, make_export, plan_of, send_export
from gamerec_platform.outputs.export.options import ExportRequest, PublishRequest
from gamerec_platform.outputs.publication.destination import publication_place
from gamerec_platform.outputs.publication.publishing import make_publication
from gamerec_platform.outputs.selection.of_release import make_selection
from gamerec_platform.steps.declaration import CHAT_PLACES
from gamerec_platform.store.location import safe_name
from gamerec_platform.store.records import Rule

output_asset = partial(dg.asset, group_name="outputs", backfill_policy=RUN_EACH)
# A backfill finds an asset's partitions only through a parent that has some, and the catalog has none.
OF_A_RELEASE = [CATALOG, dg.AssetKey("release_membership")]
OF_ANY_RELEASE = [CATALOG, dg.AssetDep("release_membership", partition_mapping=ACROSS)]
OF_A_PAIR = [CATALOG, dg.AssetKey("coverage_maps"), dg.AssetDep(CHAT_PLACES, partition_mapping=ACROSS)]
NAME = dg.Field(str, is_required=False, description="Only for a new selection whose name is not its partition's key.")


@output_asset(partitions_def=SELECTIONS, deps=OF_ANY_RELEASE, config_schema=config_schema(Rule) | {"name": NAME})
def clip_selection(context: Context, workplace: Place) -> dg.MaterializeResult:
    """The most varied clips of a release that fit a budget. With no config, a stored one is picked by its own rule."""
    key, rule = partition_of(context), options_of(context, Rule)
    selection = workplace.home.selections.by_key(key)
    name = context.op_execution_context.op_config.get("name") or (selection.name if selection else key)
    if safe_name(name) != key:
        raise UsageError(f"the partition of the selection {name!r} is {safe_name(name)!r}, and not {key!r}")
    if rule.model_fields_set or not (selection and selection.is_frozen):
        selection = make_selection(workplace.snapshot(), name, rule)
    figures = {"clips": len(selection.clips.clip_id), "hours": selection.hours, "frozen": selection.is_frozen}
    return dg.MaterializeResult(metadata=figures | selection.model_dump(include={"vendi", "random_vendi"}))


@output_asset(partitions_def=PAIRS, deps=OF_A_PAIR, config_schema=config_schema(CardRequest))
def dataset_card(context: Context, workplace: Place) -> dg.MaterializeResult:
    """A Hugging Face README with its figures, metadata and explorer. Every number is read from the catalog."""
    (release, against), request = releases_of(workplace.home, partition_of(context)), options_of(context, CardRequest)
    readme = make_card(workplace.snapshot(release, against), release, against, request)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(readme), "anonymized": request.anonymize})


@output_asset(partitions_def=RELEASES, deps=OF_A_RELEASE, config_schema=config_schema(ExportRequest))
def training_export(context: Context, workplace: Place) -> dg.MaterializeResult:
    """A release's clips as WebDataset or LeRobot. It goes on from where an earlier run into the folder stopped."""
    (release, _), request = releases_of(workplace.home, partition_of(context)), options_of(context, ExportRequest)
    snapshot, folder = workplace.snapshot(release), export_folder(workplace.home, release, request)
    plan = plan_of(snapshot, release, export_options(snapshot, request))
    home, place = workplace.home, request.out if request.out and request.is_for_s3 else None
    if place:
        manifest = send_export(home, release, plan, folder, home.storage.locate(place), workplace.progress)
    else:
        manifest = make_export(home, release, plan, folder, workplace.progress)
    return dg.MaterializeResult(
        metadata={
            "path": dg.MetadataValue.path(place or folder),
            "format": request.format,
            "sessions": len(manifest.sessions),
            "clips": sum(session.clips for session in manifest.sessions),
            "left out": list_left_out(manifest.left_out),
            "stretches left out": list_barred(manifest.barred_s),
            "anonymized": request.anonymize,
        },
        data_version=dg.DataVersion(manifest.fingerprint),
    )


@output_asset(partitions_def=RELEASES, deps=[*OF_A_RELEASE, CHAT_PLACES], config_schema=config_schema(PublishRequest))
def publication(context: Context, workplace: Place) -> dg.MaterializeResult:
    """A release's clips with their own card and a manifest of hashes. With no config, it stays in the home."""
    (release, _), request = releases_of(workplace.home, partition_of(context)), options_of(context, PublishRequest)
    warnings = make_publication(workplace.snapshot(release), release, request, workplace.progress)
    place = publication_place(workplace.home, release, request)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(place.uri), "warnings": warnings})
