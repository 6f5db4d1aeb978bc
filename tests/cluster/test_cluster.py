"""PostgreSQL, Redis, SeaweedFS and two workers that share no folder, against one machine on its own.

GAMEREC_TEST_RECORDINGS names the recordings (default: the demo's sample), and GAMEREC_TEST_LOCAL_HOME a home in
which `gamerec run` has already taken them on one machine.
"""

import os
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import psycopg2
import pytest

from gamerec_platform.build import work
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import QUEUES
from gamerec_platform.orchestration.runner import running
from gamerec_platform.orchestration.runs import BATCH_JOB
from gamerec_platform.store.home import Home
from tests import servers
from tests.catalogs import assert_same, contents
from tests.cluster.loopback import loopback_cluster
from tests.commands import SAMPLE, gamerec, verdicts
from tests.panning import panning
from tests.recorder.screen_layouts import clip

pytestmark = pytest.mark.cluster
SOURCE = "s3://deliveries/incoming"


def events(postgres_url, columns, condition):
    with closing(psycopg2.connect(postgres_url)) as db, db.cursor() as cursor:
        cursor.execute(f"select {columns} from event_logs where {condition} order by id")
        return cursor.fetchall()


def workers_by_step(postgres_url):
    """For each step of each run, the workers that began it, in order."""
    steps, columns = {}, r"run_id, step_key, substring(event from 'gamerec-(\d+)@')::int"
    for run_id, step, pid in events(postgres_url, columns, "event like '%in celery worker%'"):
        steps.setdefault((run_id, step), []).append(pid)
    return steps


def assert_small_sessions_share_a_run(cluster, folder):
    """It comes last in the one test, so that it pays for no server and no model of its own."""
    names = {f"small-{number}" for number in range(4)}
    for seed, name in enumerate(sorted(names)):
        clip(folder, panning(name, seed=seed, frames=30), crf=20)
    s3 = servers.upload(cluster.endpoint, folder, "deliveries", "small")
    home = Home.open(cluster.home("coordinator", "[samples]\nat_least = 1"))
    intake = register(home, discover(["s3://deliveries/small"], home.settings, home.storage), "small")
    s3.delete_object(Bucket="deliveries", Key="small/small-2/clip.mp4")
    with patch.object(work, "FEWEST_TO_BATCH", 3), running(home) as runner:
        runner.update_sessions([intake.records[name] for name in names], embed=True)
        instance = runner.launcher.instance
        (batch,) = instance.get_runs(dg.RunsFilter(job_name=BATCH_JOB))
        (alone,) = (run for run in instance.get_runs() if run.tags.get("dagster/partition") in names)
        assert batch.is_success and alone.is_failure and alone.tags["dagster/partition"] == "small-2"
        for asset in ("scan", "sync_audit", "embeddings"):
            assert names - instance.get_materialized_partitions(dg.AssetKey(asset)) == {"small-2"}
    assert [failure.split(": ")[:2] for failure in runner.failures] == [["small-2", "scan"]]
    of_the_batch = f"run_id = '{batch.run_id}' and event like '%to queue%'"
    queues = events(cluster.postgres_url, r"step_key, substring(event from 'to queue \W+(\w+)')", of_the_batch)
    assert queues == [("session_steps", QUEUES["sessions"]), ("model_steps", QUEUES["embed"])]
    assert {(batch.run_id, step) for step, _ in queues} <= workers_by_step(cluster.postgres_url).keys()


def test_the_cluster_builds_the_local_catalog_though_a_worker_is_killed(tmp_path):
    recordings = Path(os.environ.get("GAMEREC_TEST_RECORDINGS") or SAMPLE).resolve()
    local = Path(os.environ.get("GAMEREC_TEST_LOCAL_HOME") or tmp_path / "local")
    expected = gamerec("run", recordings, "--home", local)

    with ExitStack() as stack:
        cluster = stack.enter_context(loopback_cluster(tmp_path))
        postgres_url, endpoint, machine = cluster.postgres_url, cluster.endpoint, cluster.machine
        s3 = servers.upload(endpoint, recordings, "deliveries", "incoming")

        doomed = machine("doomed", "worker", "--queue", "sessions", "--workers", 1)
        survivor = machine("survivor", "worker", "--workers", 2)
        coordinator = machine("coordinator", "run", SOURCE)

        def is_stopped_midway():
            """Several steps are done, and the doomed worker is caught in the middle of another."""
            assert coordinator.poll() is None, (tmp_path / "coordinator.log").read_text()
            time.sleep(0.5)
            os.killpg(doomed.pid, signal.SIGSTOP)
            begun = {step for step, pids in workers_by_step(postgres_url).items() if pids == [doomed.pid]}
            done = events(postgres_url, "run_id, step_key", "dagster_event_type = 'STEP_SUCCESS'")
            if len(done) >= 3 and begun.difference(done):
                return True
            os.killpg(doomed.pid, signal.SIGCONT)

        servers.wait_for(
            lambda: "received" in (tmp_path / "doomed.log").read_text() or coordinator.poll(), "a step", 600
        )
        servers.wait_for(is_stopped_midway, "the doomed worker", 600)
        servers.kill(doomed)
        status = coordinator.wait(3000)
        assert status == expected.status, (tmp_path / "coordinator.log").read_text()

        steps = workers_by_step(postgres_url)
        assert [pids for pids in steps.values() if len(pids) > 1] == [[doomed.pid, survivor.pid]]
        assert {pid for (_, step), pids in steps.items() if step == "embeddings" for pid in pids} == {survivor.pid}
        assert s3.head_object(Bucket="derived", Key="store/catalog.duckdb")["ContentLength"]
        assert_same(contents(tmp_path / "coordinator", SOURCE), contents(local, recordings))

        # The sensor, in Dagster's own daemon, sends a new session to the worker and brings the catalog up to date.
        servers.upload(endpoint, clip(tmp_path / "more", panning("watched"), crf=20), "deliveries", "later/watched")
        watch = '[[watch]]\nsource = "s3://deliveries/later"\nrelease = "later"\nembed = false\nsettle_s = 0'
        ui = machine("coordinator", "ui", "--port", servers.free_port(), more=watch)
        servers.wait_for(lambda: verdicts(tmp_path / "coordinator").get("watched") == "certified", "the sensors", 600)
        added = {step: pids for step, pids in workers_by_step(postgres_url).items() if step not in steps}
        assert "scan" in {step for _, step in added} and {*map(tuple, added.values())} == {(survivor.pid,)}
        ui.terminate()
        ui.wait()

        assert_small_sessions_share_a_run(cluster, tmp_path / "small")

    for worker in ("doomed", "survivor"):
        assert {path.name for path in (tmp_path / worker).iterdir()} == {"gamerec.toml", "gamerec-home.json"}
    assert not (tmp_path / "coordinator" / "dagster" / "storage").exists()
