"""The sensors, evaluated on a real instance, with their requests really run."""

import os
import time

import dagster as dg
import pytest

from gamerec_platform.definitions import defs
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.sensors import new_deliveries, stale_releases
from gamerec_platform.store.home import Home
from tests.commands import gamerec, outputs, redone, verdicts

SETTLE_S, PATIENCE_S = 100, 5000


class Daemon:
    """Evaluates sensors as Dagster's daemon does, on a clock that the test moves."""

    def __init__(self, home, instance):
        self.home, self.instance, self.cursors, self.ahead_s = home, instance, {}, 0

    def requests(self, sensor=new_deliveries, after_s=0):
        self.ahead_s += after_s
        cursor, where = self.cursors.get(sensor.name), self.instance.get_ref()
        with dg.build_sensor_context(instance_ref=where, cursor=cursor, definitions=defs) as context:
            tick = sensor.evaluate_tick(context)
        self.cursors[sensor.name], self.reason = tick.cursor, tick.skip_message
        return tick.run_requests

    def tick(self, sensor=new_deliveries, after_s=0):
        """What was launched, and whether each run succeeded."""
        launched = {}
        for request in self.requests(sensor, after_s):
            result = defs.resolve_job_def(request.job_name).execute_in_process(
                run_config=request.run_config,
                instance=self.instance,
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                raise_on_error=False,
            )
            launched[request.partition_key or request.job_name] = result.success
        return launched


@pytest.fixture
def daemon(delivery, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    watch = f"embed = false\nsettle_s = {SETTLE_S}\nincomplete_after_s = {PATIENCE_S}"
    (home / "gamerec.toml").write_text(f"[[watch]]\nsource = 'absent'\n[[watch]]\nsource = '{delivery}'\n{watch}")
    monkeypatch.setenv("GAMEREC_HOME", str(home))
    with open_instance(Home.for_run(home).establish()) as instance:
        daemon, now = Daemon(home, instance), time.time
        monkeypatch.setattr(time, "time", lambda: now() + daemon.ahead_s)
        yield daemon


def test_a_delivery_is_taken_once_it_is_whole_and_at_rest(daemon, delivery):
    depth = delivery / "deep" / "depth" / "depth.hevc"
    whole = depth.read_bytes()
    depth.write_bytes(whole[:1000])
    assert daemon.tick() == {}
    assert "3 sessions are still arriving" in daemon.reason and "absent: no such file" in daemon.reason

    os.utime(delivery / "late" / "clip.mp4")
    assert daemon.tick(after_s=SETTLE_S) == {"flat": True}
    assert daemon.tick(after_s=SETTLE_S) == {"late": True}
    depth.write_bytes(whole)
    assert daemon.tick(after_s=SETTLE_S) == {}
    assert daemon.tick(after_s=SETTLE_S) == {"deep": True}

    assert daemon.tick(stale_releases) == {"catalog_job": True}
    assert verdicts(daemon.home) == {"deep": "certified", "flat": "certified", "late": "withheld"}
    assert daemon.tick(after_s=PATIENCE_S) == daemon.tick(stale_releases) == {}

    before = outputs(daemon.home)
    log = delivery / "flat" / "clip.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:50]))
    assert (daemon.tick(), daemon.tick(after_s=SETTLE_S)) == ({}, {"flat": True})
    assert daemon.tick(stale_releases) == {"catalog_job": True}
    assert verdicts(daemon.home)["flat"] == "withheld"
    assert {session for _, session in redone(daemon.home, before)} == {"flat"}

    gamerec("remove", "late", "--home", daemon.home, status=0)
    assert (daemon.tick(), daemon.tick(after_s=PATIENCE_S)) == ({}, {})


def test_a_failed_session_blocks_nothing_and_is_tried_again_later(daemon, delivery):
    (delivery / "deep" / "depth" / "depth.hevc").unlink()
    obstacle = daemon.home / "store" / "outputs" / "scan" / "flat"
    obstacle.parent.mkdir(parents=True)
    obstacle.symlink_to("nowhere")
    daemon.tick()
    assert daemon.tick(after_s=SETTLE_S) == {"flat": False, "late": True}
    assert daemon.tick(stale_releases) == {"catalog_job": True}
    assert daemon.tick() == {}

    obstacle.unlink()
    assert daemon.tick(after_s=PATIENCE_S) == {"deep": True, "flat": True}
    daemon.tick(stale_releases)
    assert verdicts(daemon.home) == {"deep": "withheld", "flat": "certified", "late": "withheld"}


def test_work_that_is_under_way_is_not_launched_again(daemon):
    daemon.tick()
    assert len(daemon.requests(after_s=SETTLE_S)) == 3
    job = defs.resolve_job_def("session_job")
    daemon.instance.create_run_for_job(job, tags={"dagster/partition": "flat"}, status=dg.DagsterRunStatus.STARTED)
    assert {request.partition_key for request in daemon.requests(after_s=PATIENCE_S)} == {"deep", "late"}
