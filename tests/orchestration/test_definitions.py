import dagster as dg

from gamerec_platform.definitions import defs
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.store.home import Home


def test_every_asset_is_described_and_the_card_descends_from_the_scan():
    dg.Definitions.validate_loadable(defs)
    specs = {spec.key: spec for spec in defs.resolve_all_asset_specs()}
    assert [key for key, spec in specs.items() if not spec.description] == []

    above, waiting = set(), [dg.AssetKey("dataset_card")]
    while waiting:
        waiting += (new := {dep.asset_key for dep in specs[waiting.pop()].deps} - above)
        above |= new
    names = {key.to_user_string() for key in above}
    assert names >= {"scan", "embeddings", "coverage_maps", "vendi_contributions", "staging/stg_audits", "marts/frames"}


def test_a_withheld_session_shows_its_lag_and_fails_its_check(home):
    with open_instance(Home.open(home)) as instance:
        of_late = dg.AssetRecordsFilter(dg.AssetKey("sync_audit"), asset_partitions=["late"])
        (record,) = instance.fetch_materializations(of_late, limit=5).records
        events = instance.all_logs(record.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    metadata = record.asset_materialization.metadata
    assert (metadata["sync_status"].value, metadata["input_lag_frames"].value) == ("withheld", 6)
    checks = [event.dagster_event.event_specific_data for event in events]
    assert {check.check_name: check.passed for check in checks} == {"is_kept": False, "is_certified": False}
