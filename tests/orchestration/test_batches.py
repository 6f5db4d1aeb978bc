"""Small sessions share a run, and a tick launches a bounded number of runs."""

import os

import dagster as dg
import pytest

from gamerec_platform.build import work
from gamerec_platform.definitions import defs
from gamerec_platform.orchestration import sensors
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.runs import BATCH_JOB
from gamerec_platform.store.home import Home
from tests.commands import gamerec, outputs, query, verdicts
from tests.orchestration.daemon import daemon_on
from tests.panning import panning
from tests.recorder.media import write_video
from tests.recorder.screen_layouts import clip

NAMES = ["a", "b", "c", "late"]
WATCH = "[[watch]]\nsource = '{}'\nembed = false\nsettle_s = 0"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    for seed, name in enumerate(NAMES):
        clip(folder, panning(name, seed=seed, frames=60, input_lag=8 * (name == "late")), crf=20)
    return folder


@pytest.fixture
def few_are_many(monkeypatch):
    monkeypatch.setattr(work, "FEWEST_TO_BATCH", 3)
    monkeypatch.setattr(sensors, "runs_at_once", lambda home: 1)


def obstruct(home, name):
    (obstacle := home / "store/outputs/scan" / name).parent.mkdir(parents=True)
    obstacle.symlink_to("nowhere")
    return obstacle


def partitions_of(request):
    return [*request.run_config["ops"]["session_steps"]["config"]["assets"]]


@pytest.mark.slow
def test_a_batch_gives_what_runs_of_their_own_give_and_each_session_is_its_partition(small, tmp_path, monkeypatch):
    (alone, together), settings = (tmp_path / name for name in ("alone", "together")), tmp_path / "gamerec.toml"
    settings.write_text("[samples]\nat_least = 1")
    gamerec("run", small, "--home", alone, "--config", settings, "--no-embed", status=0)
    monkeypatch.setattr(work, "FEWEST_TO_BATCH", 3)
    gamerec("run", small, "--home", together, "--config", settings, "--workers", 1, status=0)
    assert set(outputs(alone)) < set(outputs(together))
    for sql in ("select session_id, sync_status, proved_s from sessions order by 1", "from frames order by all"):
        assert query(alone, sql) == query(together, sql)
    assert query(together, "select count(rgb_embedding) from samples") == [(3,)]
    with open_instance(Home.open(together)) as instance:
        assert [run.job_name for run in instance.get_runs() if "session" in run.job_name] == [BATCH_JOB]
        for asset in ("recordings", "sync_audit", "embeddings"):
            assert instance.get_materialized_partitions(dg.AssetKey(asset)) == set(NAMES)
        (run,) = instance.get_runs(dg.RunsFilter(job_name=BATCH_JOB))
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [each.dagster_event.event_specific_data for each in events]
        assert {each.partition: each.passed for each in checks if each.check_name == "is_kept"} == {
            name: name != "late" for name in NAMES
        }

    gamerec("remove", "b", "--home", together, status=0)
    with open_instance(Home.open(together)) as instance:
        assert not instance.get_runs(dg.RunsFilter(job_name=BATCH_JOB))
        assert instance.get_materialized_partitions(dg.AssetKey("sync_audit")) == set(NAMES) - {"b"}


@pytest.mark.slow
def test_a_session_fails_alone_in_a_run_of_its_own(small, tmp_path, few_are_many):
    Home.for_run(tmp_path).establish()
    obstruct(tmp_path, "b")
    assert "gamerec: b: scan:" in gamerec("run", small, "--home", tmp_path, "--no-embed", "--workers", 1, status=1).err
    assert verdicts(tmp_path).keys() == set(NAMES) - {"b"}
    with open_instance(Home.open(tmp_path)) as instance:
        (failed,) = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        assert failed.tags["dagster/partition"] == "b"
    assert "stale: 1 unfinished session" in gamerec("status", "--home", tmp_path).out


def test_a_reason_that_many_sessions_share_is_printed_once_and_buries_no_other(tmp_path):
    capture = panning(frames=2, size=(64, 36))
    for number in range(20):
        write_video(tmp_path / f"Tiles/{number}.mp4", capture.rgb + number, capture.fps)
    (tmp_path / "Tiles/0-empty.mp4").touch()
    out = gamerec("audit", tmp_path, "--layout", "video", status=1).out
    assert out.count("Not certified") == 1
    assert out.index("20 sessions: warning: Not certified") < out.index("is empty")


@pytest.mark.slow
def test_the_sensor_batches_a_first_attempt_and_tries_a_failure_again_alone(small, tmp_path, monkeypatch, few_are_many):
    with daemon_on(tmp_path / "home", WATCH.format(small), monkeypatch) as daemon:
        obstacle = obstruct(daemon.home, "b")
        assert daemon.tick() == {BATCH_JOB: True}
        assert daemon.tick() == {} and "Failed, and waiting to be tried again: b." in daemon.reason
        obstacle.unlink()
        assert daemon.tick(after_s=100) == {"b": True}


@pytest.mark.parametrize(("status", "words"), [("STARTED", "At work: a, b"), ("CANCELED", "A run was terminated")])
def test_a_batch_at_work_or_terminated_is_not_launched_again(small, tmp_path, monkeypatch, few_are_many, status, words):
    with daemon_on(tmp_path / "home", WATCH.format(small), monkeypatch) as daemon:
        (request,) = daemon.requests()
        job, status = defs.resolve_job_def(BATCH_JOB), dg.DagsterRunStatus[status]
        daemon.instance.create_run_for_job(job, run_config=request.run_config, status=status)
        assert daemon.requests(after_s=1000) == [] and words in daemon.reason


def test_a_tick_launches_no_more_runs_than_there_is_room_for(small, tmp_path, monkeypatch):
    monkeypatch.setattr(sensors, "MOST_RUNS", 3)
    with daemon_on(tmp_path / "home", WATCH.format(small), monkeypatch) as daemon:
        first = daemon.requests()
        assert [request.partition_key for request in first] == NAMES[:3]
        for request in first:
            tags, job = {"dagster/partition": request.partition_key}, defs.resolve_job_def("session_job")
            run = daemon.instance.create_run_for_job(job, tags=tags, status=dg.DagsterRunStatus.STARTED)
        assert daemon.requests(after_s=1000) == [] and "Waiting for their turn: late." in daemon.reason
        daemon.instance.report_run_failed(run)
        assert [request.partition_key for request in daemon.requests(after_s=1000)] == ["late"]


@pytest.mark.slow
def test_a_first_delivery_of_ten_thousand_sessions_starts_and_goes_on(small, tmp_path, monkeypatch, few_are_many):
    (tmp_path / "in").mkdir()
    for number in range(10_000):
        os.link(small / "a/clip.mp4", tmp_path / f"in/{number}.mp4")
    with daemon_on(tmp_path / "home", WATCH.format(tmp_path / "in") + "\nlayout = 'video'", monkeypatch) as daemon:
        ticks = [daemon.requests() for _ in range(2)]
    assert [len(requests) for requests in ticks] == [10, 10]
    launched = [name for requests in ticks for request in requests for name in partitions_of(request)]
    assert len(launched) == len(set(launched)) == 2000
