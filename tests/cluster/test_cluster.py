"""PostgreSQL, Redis, SeaweedFS and two workers that share no folder, against one machine on its own.

GAMEREC_TEST_RECORDINGS names the recordings (default: the demo's sample), and GAMEREC_TEST_LOCAL_HOME a home in
which `gamerec run` has already taken them on one machine.
"""

import os
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg2
import pytest

from tests import servers
from tests.catalogs import assert_same, contents
from tests.commands import EXECUTABLE, SAMPLE, gamerec, verdicts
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


def test_the_cluster_builds_the_local_catalog_though_a_worker_is_killed(tmp_path):
    recordings = Path(os.environ.get("GAMEREC_TEST_RECORDINGS") or SAMPLE).resolve()
    local = Path(os.environ.get("GAMEREC_TEST_LOCAL_HOME") or tmp_path / "local")
    expected = gamerec("run", recordings, "--home", local)

    with ExitStack() as stack:
        postgres_url = stack.enter_context(servers.postgres(tmp_path / "postgres.log"))
        broker_url = stack.enter_context(servers.redis(tmp_path / "redis.log"))
        endpoint = stack.enter_context(servers.seaweedfs(tmp_path / "seaweedfs.log"))
        s3 = servers.upload(endpoint, recordings, "deliveries", "incoming")
        s3.create_bucket(Bucket="derived")

        def machine(name, *command, more=""):
            (folder := tmp_path / name).mkdir(exist_ok=True)
            (folder / "gamerec.toml").write_text(
                f'[storage]\nstore = "s3://derived/store"\nendpoint_url = "{endpoint}"\n'
                f'[cluster]\nbroker_url = "{broker_url}"\npostgres_url = "{postgres_url}"\nlost_after_s = 20\n{more}'
            )
            call = [EXECUTABLE, *command, "--home", folder]
            return stack.enter_context(servers.started(call, tmp_path / f"{name}.log", cwd=folder))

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
        machine("coordinator", "ui", "--port", servers.free_port(), more=watch)
        servers.wait_for(lambda: verdicts(tmp_path / "coordinator").get("watched") == "certified", "the sensors", 600)
        added = {step: pids for step, pids in workers_by_step(postgres_url).items() if step not in steps}
        assert "scan" in {step for _, step in added} and {*map(tuple, added.values())} == {(survivor.pid,)}

    for worker in ("doomed", "survivor"):
        assert {path.name for path in (tmp_path / worker).iterdir()} == {"gamerec.toml", "gamerec-home.json"}
    assert not (tmp_path / "coordinator" / "dagster" / "storage").exists()
