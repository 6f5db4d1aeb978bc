"""After a takedown, no byte of the home names the session."""

import dagster as dg
import requests

from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.store.home import Home
from tests import servers
from tests.commands import EXECUTABLE, files_holding, gamerec
from tests.safety.sessions import SMALL, clips_in, materialize, run, settings, sound

BACKFILL = """mutation ($names: [String!]) {
    launchPartitionBackfill(backfillParams: {assetSelection: [{path: ["sync_audit"]}, {path: ["frame_samples"]}],
                                             partitionNames: $names}) { __typename }
}"""


def home_of_three(tmp_path):
    for seed, name in enumerate(("yak-one", "yak-two", "kept")):
        sound(tmp_path / "delivery", name, seed)
    run(tmp_path / "home", tmp_path / "delivery")
    return tmp_path / "home"


def test_an_export_goes_with_a_session_that_its_release_no_longer_has(tmp_path):
    home, cut = home_of_three(tmp_path), ("release", "cut")
    for name, condition, flags in (
        ("open", "true", ()),
        ("hidden", "true", ["--anonymize"]),
        ("safe", "'kept' = session_id", ()),
    ):
        gamerec(*cut, name, "--where", condition, "--home", home, status=0)
        gamerec("publish", "--release", name, *SMALL, *flags, "--out", tmp_path / name, "--home", home, status=0)
        gamerec(*cut, name, "--where", "session_id = 'kept'", "--home", home, status=0)

    said = gamerec("remove", "yak-one", "--home", home, status=0).out
    assert files_holding(home, "yak-one") == []
    assert [shard.parts[-4] for shard in (home / "exports").rglob("*.tar")] == ["safe"]
    assert f"The publication in {tmp_path / 'open'} still holds it" in said and str(tmp_path / "safe") not in said


def test_an_export_that_failed_halfway_goes_too(tmp_path):
    home = home_of_three(tmp_path)
    assert materialize(home, "training_export", "default", clip_seconds=1.0).success
    (tmp_path / "delivery/kept/clip.mp4").unlink()
    assert not materialize(home, "training_export", "default", clip_seconds=2.0).success
    assert len(clips_in(home / "exports")["yak-one"]) == 3 + 1
    gamerec("remove", "yak-one", "--home", home, status=0)
    assert files_holding(home, "yak-one") == []


def test_a_card_that_dagster_wrote_to_a_relative_folder_is_not_called_deleted(tmp_path, monkeypatch):
    home = home_of_three(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert materialize(home, "chat_places", "default").success
    assert materialize(home, "dataset_card", "default", out="mine").success
    said = gamerec("remove", "yak-one", "--home", home, status=0).out
    assert f"The card in {tmp_path / 'mine'} still holds it" in said and "is deleted" not in said
    assert (tmp_path / "mine/README.md").exists()


def test_a_backfill_and_the_sensors_ticks_are_forgotten(tmp_path):
    home, port, names = home_of_three(tmp_path), servers.free_port(), ["kept", "yak-one", "yak-two"]
    watch = f"[[watch]]\nsource = '{tmp_path / 'delivery'}'\nembed = false\nsettle_s = 9999"
    settings(home / "gamerec.toml", watch)  # Each tick names the sessions that it waits for.
    with servers.started([EXECUTABLE, "ui", "--home", home, "--port", port], tmp_path / "ui.log", port):

        def ask(query, **variables):
            body = {"query": query, "variables": variables}
            return requests.post(f"http://{servers.HOST}:{port}/graphql", json=body, timeout=120).text

        servers.wait_for(lambda: "LaunchBackfillSuccess" in ask(BACKFILL, names=names), "the backfill's launch", 120)
        ended = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
        servers.wait_for(lambda: "COMPLETED_SUCCESS" in ask(ended), "the backfill", 400)

    for name in ("yak-one", "yak-two"):
        gamerec("remove", name, "--home", home, status=0)
    assert files_holding(home, "yak-") == []
    with open_instance(Home.open(home)) as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("frame_samples")) == {"kept"}
        assert [run for run in instance.get_runs() if "dagster/backfill" in run.tags]
