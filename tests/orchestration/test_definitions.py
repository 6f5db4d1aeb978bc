import re
import shutil
from pathlib import Path

import dagster as dg
import pytest

import gamerec_platform
from gamerec_platform import build_definitions
from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import release_work
from gamerec_platform.catalog.models import SQL_FOLDER
from gamerec_platform.definitions import defs
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.runs import job_of
from gamerec_platform.steps import registry
from gamerec_platform.store.home import Home
from tests.commands import gamerec, outputs, query, redone
from tests.panning import panning
from tests.recorder.screen_layouts import clip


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
    assert "chat_places" in names


def test_a_withheld_session_shows_its_lag_and_fails_its_check(home):
    with open_instance(Home.open(home)) as instance:
        of_late = dg.AssetRecordsFilter(dg.AssetKey("sync_audit"), asset_partitions=["late"])
        (record,) = instance.fetch_materializations(of_late, limit=5).records
        events = instance.all_logs(record.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    metadata = record.asset_materialization.metadata
    assert (metadata["sync_status"].value, metadata["input_lag_frames"].value) == ("withheld", 6)
    checks = [event.dagster_event.event_specific_data for event in events]
    assert {check.check_name: check.passed for check in checks} == {"is_kept": False, "is_certified": False}
    assert all(check.description.startswith("The input stream is 6 frames") for check in checks)


def test_a_new_step_is_one_file_and_one_line(home):
    registry.MODULES.append("tests.orchestration.brightness_step")
    try:
        details = {row["detail"] for row in gamerec("status", "--home", home, "--json").json_lines()}
        spec = build_definitions(home).resolve_assets_def("brightness").get_asset_spec()
        before = outputs(home)
        gamerec("run", "--home", home, "--no-embed", status=0)
        assert "Dropped 0 outputs" in gamerec("clean", "--home", home, status=0).out
    finally:
        registry.MODULES.pop()
    assert details == {"from brightness on"}
    assert (spec.code_version, {dep.asset_key.path[0] for dep in spec.deps}) == ("3", {"frame_tables", "sync_audit"})
    assert {step for step, _ in redone(home, before)} == {"brightness"}
    assert query(home, "from lit_frames order by 1") == [("deep", 120), ("flat", 120)]
    assert query(home, "select comment from duckdb_columns() where table_name = 'lit_frames'")[1] == ("Not black.",)


def test_a_new_release_step_is_one_file_and_one_line(home, monkeypatch):
    monkeypatch.setattr(registry, "MODULES", [*registry.MODULES, "tests.orchestration.length_step"])
    plan = release_work(ReleaseSteps(Snapshot.live(Home.open(home))).routine(), embed=False)
    assert [(work.assets[-1], work.partition) for work in plan] == [("length", "default")]
    assert "stale: length" in gamerec("status", "--home", home, status=0).out
    spec = build_definitions(home).resolve_assets_def("length").get_asset_spec()
    assert (spec.code_version, spec.partitions_def.name) == ("5", "releases")
    assert {dep.asset_key.path[0] for dep in spec.deps} == {"frame_tables", "release_membership"}

    gamerec("run", "--home", home, "--no-embed", status=0)
    assert query(home, "from release_lengths") == [("default", 240)]
    assert "stale" not in gamerec("status", "--home", home, status=0).out
    assert "Dropped 0 outputs" in gamerec("clean", "--home", home, status=0).out
    with open_instance(Home.open(home)) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("length")) == {"default"}


def as_a_backfill(home, asset, partition, **config):
    """A backfill's run has a range of partitions, and no `dagster/partition`."""
    tags = {f"dagster/asset_partition_range_{end}": partition for end in ("start", "end")}
    job = build_definitions(home).resolve_job_def(job_of(asset))
    with open_instance(Home.open(home)) as instance:
        run_config, selection = {"ops": {asset: {"config": config}}}, [dg.AssetKey(asset)]
        return job.execute_in_process(run_config, instance, asset_selection=selection, tags=tags, raise_on_error=False)


def failure_of(result):
    return result.get_step_failure_events()[0].step_failure_data.error.to_string()


def test_an_output_builds_nothing_above_it(home):
    (home / "catalog.stamp.json").unlink()
    for asset in ("dataset_card", "training_export", "publication"):
        assert "the catalog is not up to date" in failure_of(as_a_backfill(home, asset, "default"))
    assert not (home / "catalog.stamp.json").exists()


def test_a_publication_is_an_asset_and_goes_with_a_takedown(home):
    assert "chat_places is not up to date" in failure_of(as_a_backfill(home, "publication", "default"))
    assert as_a_backfill(home, "chat_places", "default").success
    assert as_a_backfill(home, "publication", "default", clip_seconds=1, size=[80, 48]).success
    gamerec("verify", published := home / "exports/default/published", status=0)
    gamerec("remove", "flat", "--home", home, status=0)
    assert not published.exists()


def test_a_selection_keeps_its_release_and_its_partition(home):
    gamerec("release", "cut", "deep-only", "--where", "session_id = 'deep'", "--home", home, status=0)
    for name in ("mine", "theirs"):
        gamerec("select", name, "--release", "deep-only", "--home", home, status=0)
    selections = Home.open(home).selections
    theirs = selections.get("theirs")
    assert as_a_backfill(home, "clip_selection", "mine", where="duration_s > 1").success
    assert (selections.get("mine").rule.release, selections.get("mine").rule.where) == ("deep-only", "duration_s > 1")
    with open_instance(Home.open(home)) as instance:
        instance.add_dynamic_partitions("selections", ["new"])
    assert "and not 'new'" in failure_of(as_a_backfill(home, "clip_selection", "new", name="theirs", budget="99%"))
    assert selections.get("theirs") == theirs


@pytest.mark.parametrize(
    ("command", "asset", "only_flags", "only_config"),
    [
        ("export", "training_export", {"release"}, set()),
        ("publish", "publication", {"release"}, set()),
        ("card", "dataset_card", {"release", "against"}, set()),
        ("select", "clip_selection", {"from", "sheet", "freeze"}, {"name"}),
    ],
)
def test_a_command_and_its_asset_take_the_same_options(command, asset, only_flags, only_config):
    flags = set(re.findall(r"^│ --([\w-]+)", gamerec(command, "--help", status=0).out, re.M)) - {"home", "config"}
    config = {name.replace("_", "-") for name in defs.resolve_assets_def(asset).op.config_schema.config_type.fields}
    assert (flags - config, config - flags) == (only_flags, only_config)


def materialize(home, *assets, definitions=None, partition="flat"):
    job = (definitions or build_definitions(home)).resolve_implicit_global_asset_job_def()
    with open_instance(Home.open(home)) as instance:
        selection = list(map(dg.AssetKey, assets))
        return job.execute_in_process(
            instance=instance, partition_key=partition, asset_selection=selection, raise_on_error=False
        )


def test_an_asset_writes_what_it_records_and_nothing_above_it(home):
    for step in ("frame_tables", "camera_motion"):
        shutil.rmtree(home / "store/outputs" / step / "flat")
    before = outputs(home)
    refused = materialize(home, "camera_motion")
    assert "needs frame_tables" in refused.get_step_failure_events()[0].step_failure_data.error.message
    assert not redone(home, before) and not refused.get_asset_materialization_events()

    events = materialize(home, "frame_tables", "camera_motion").get_asset_materialization_events()
    written = {name[0]: name[2] for name in outputs(home).keys() - before.keys()}
    assert {event.asset_key.path[0]: event.materialization.tags["dagster/data_version"] for event in events} == written


def test_a_step_that_is_terminated_is_not_retried_and_ends_its_run(home, monkeypatch):
    begun = []

    def terminated(steps, name):
        begun.append(name)
        with open_instance(steps.home) as instance:
            instance.report_run_canceling(instance.get_runs(limit=1)[0])
        raise dg.DagsterExecutionInterruptedError

    monkeypatch.setattr(SessionSteps, "make", terminated)
    result = materialize(home, "frame_tables", "frame_samples", "camera_motion")
    assert len(begun) == 1 and result.all_events[-1].event_type == dg.DagsterEventType.RUN_CANCELED


def test_a_users_asset_beside_ours_gets_our_tables(home):
    @dg.asset(partitions_def=dg.DynamicPartitionsDefinition(name="sessions"))
    def held_keys(frame_tables):
        return dg.MaterializeResult(metadata={"keys": sum(map(len, frame_tables["frames"]["keys"].to_pylist()))})

    both = dg.Definitions.merge(
        build_definitions(home), dg.Definitions(assets=[held_keys], executor=dg.in_process_executor)
    )
    (event,) = materialize(home, "held_keys", definitions=both).get_asset_materialization_events()
    assert event.materialization.metadata["keys"].value == 45


def test_each_sql_check_is_an_asset_check_with_its_own_result(home):
    with open_instance(Home.open(home)) as instance:
        (run,) = instance.get_runs(dg.RunsFilter(job_name="catalog_job"))
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    passed = {event.dagster_event.event_specific_data.check_name for event in events}
    assert passed >= {"sampled_frames_are_unique", *(path.stem for path in SQL_FOLDER.glob("checks/*.sql"))}


def test_the_homes_own_export_follows_its_release(home, tmp_path):
    def sessions():
        with open_instance(Home.open(home)) as instance:
            result = (
                build_definitions(home)
                .resolve_job_def("export_job")
                .execute_in_process(
                    {"ops": {"training_export": {"config": {"clip_seconds": 1}}}}, instance, partition_key="default"
                )
            )
        return result.asset_materializations_for_node("training_export")[-1].metadata["sessions"].value

    assert sessions() == 2
    gamerec("run", clip(tmp_path / "more", panning("added", seed=5), crf=20), "--home", home, "--no-embed", status=0)
    assert sessions() == 3 == len(list(home.glob("exports/default/webdataset/*/*.tar")))


def test_no_module_imports_a_private_part_of_dagster():
    for path in Path(gamerec_platform.__file__).parent.rglob("*.py"):
        assert not re.search(r"(from|import) dagster\w*(\.\w+)*\._", path.read_text("utf-8")), path
