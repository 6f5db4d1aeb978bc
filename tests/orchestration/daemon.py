"""Evaluates sensors as Dagster's daemon does, on a clock that the test moves."""

import time
from contextlib import contextmanager

import dagster as dg

from gamerec_platform.definitions import defs
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.store.home import Home


class Daemon:
    def __init__(self, home, instance):
        self.home, self.instance, self.cursors, self.ahead_s = home, instance, {}, 0

    def requests(self, sensor="new_deliveries", after_s=0):
        self.ahead_s += after_s
        cursor, where = self.cursors.get(sensor), self.instance.get_ref()
        with dg.build_sensor_context(
            instance_ref=where, cursor=cursor, definitions=defs, resources=defs.resources
        ) as context:
            tick = defs.resolve_sensor_def(sensor).evaluate_tick(context)
        self.cursors[sensor], self.reason = tick.cursor, tick.skip_message
        return tick.run_requests

    def tick(self, sensor="new_deliveries", after_s=0):
        """What was launched, and whether each run succeeded."""
        requests = self.requests(sensor, after_s)
        return {request.partition_key or request.job_name: self.carry_out(request) for request in requests}

    def carry_out(self, request):
        result = defs.resolve_job_def(request.job_name).execute_in_process(
            run_config=request.run_config,
            instance=self.instance,
            partition_key=request.partition_key,
            asset_selection=request.asset_selection,
            raise_on_error=False,
        )
        return result.success


@contextmanager
def daemon_on(home, settings, monkeypatch):
    home.mkdir()
    (home / "gamerec.toml").write_text(settings)
    monkeypatch.setenv("GAMEREC_HOME", str(home))
    with open_instance(Home.for_run(home).establish()) as instance:
        daemon, now = Daemon(home, instance), time.time
        monkeypatch.setattr(time, "time", lambda: now() + daemon.ahead_s)
        yield daemon
