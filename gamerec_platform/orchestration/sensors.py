"""Sensors that take a delivery from its arrival to the catalog. They plan as `gamerec run` does."""

import time
from collections.abc import Iterable
from functools import partial

import dagster as dg
from filelock import Timeout
from pydantic import BaseModel

from gamerec_platform.orchestration.jobs import JOBS, SESSION_JOB, job_of
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.orchestration.resources import home_from_environment
from gamerec_platform.orchestration.runs import (
    COMMAND_LINE,
    PARTITION_TAG,
    fail_abandoned_runs,
    is_of_a_session,
    unfinished_runs,
)
from gamerec_platform.pipeline.arrivals import Arrivals
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import CATALOG_WORK, Work, release_work
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint

LOOK_EVERY_S = 30
FIRST_RETRY_S, LONGEST_RETRY_S = 60, 6 * 3600
CATCH_UP_EVERY_S = 1800  # while sessions keep coming, the releases wait for a lull, but no longer than this
AHEAD_OF_SESSIONS = {"dagster/priority": "1"}
COMMAND_AT_WORK = "A gamerec command is working on the home."
sensor = partial(dg.sensor, minimum_interval_seconds=LOOK_EVERY_S, default_status=dg.DefaultSensorStatus.RUNNING)


class Memory(BaseModel):
    """A sensor's cursor. It holds fingerprints, and no session's id."""

    seen: dict[str, float] = {}
    attempts: dict[str, tuple[int, float]] = {}  # how often a piece of work was launched, and when last
    caught_up_at: float = 0
    catalog_is_next: bool = False

    def due(self, wanted: dict[str, Work]) -> list[str]:
        """Work that is still wanted after its run has ended has failed, so it waits twice as long each time."""
        self.attempts = {name: self.attempts.get(name, (0, 0)) for name in wanted}
        return [
            name
            for name, (count, last) in self.attempts.items()
            if time.time() - last >= min(FIRST_RETRY_S * 2 ** min(count - 1, 20), LONGEST_RETRY_S)
        ]

    def launch(self, name: str, work: Work) -> dg.RunRequest:
        """Without a run key, since Dagster launches each key only once."""
        self.attempts[name] = self.attempts[name][0] + 1, time.time()
        selection = None if work == CATALOG_WORK else list(map(dg.AssetKey, work.assets))
        job = job_of(work.assets[0])
        tags = {} if job == SESSION_JOB else AHEAD_OF_SESSIONS
        return dg.RunRequest(
            job_name=job, asset_selection=selection, partition_key=work.partition, run_config=work.run_config, tags=tags
        )


@sensor(job=JOBS[SESSION_JOB])
def new_deliveries(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Adds each session under a [[watch]] source once it is complete and has stopped changing, and materializes it."""
    home, memory = home_from_environment(), Memory.model_validate_json(context.cursor or "{}")
    if not home.settings.watch:
        return dg.SensorResult(skip_reason="The settings have no [[watch]] table.")
    if _command_is_at_work(context.instance, home):
        return dg.SensorResult(skip_reason=COMMAND_AT_WORK)
    # Asked first: a run that ends while the sources are being listed must not look like one that failed.
    busy = {run.tags.get(PARTITION_TAG) for run in unfinished_runs(context.instance) if is_of_a_session(run)}
    arrivals = Arrivals(home, time.time(), memory.seen)
    wanted = {fingerprint(steps.record): work for steps, work in arrivals.work()}
    memory.seen = arrivals.seen
    for fault in arrivals.faults:
        context.log.error(fault)
    register_partitions(context.instance, home)
    requests = [memory.launch(name, wanted[name]) for name in memory.due(wanted) if wanted[name].partition not in busy]
    idle = [
        f"{arrivals.waiting} sessions are still arriving, and {len(wanted)} are at work or failed.",
        *arrivals.faults,
    ]
    return dg.SensorResult(requests, None if requests else " ".join(idle), memory.model_dump_json())


@sensor(jobs=[JOBS[name] for name in ("references_job", "release_job", "coverage_job", "catalog_job")])
def stale_releases(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Brings contributions, coverage maps and then the catalog up to date with the finished sessions."""
    home, memory = home_from_environment(), Memory.model_validate_json(context.cursor or "{}")
    if _command_is_at_work(context.instance, home):
        return dg.SensorResult(skip_reason=COMMAND_AT_WORK)
    at_work = unfinished_runs(context.instance)
    if not all(map(is_of_a_session, at_work)) or (at_work and time.time() - memory.caught_up_at < CATCH_UP_EVERY_S):
        return dg.SensorResult(skip_reason="Other runs have to end first.")
    snapshot = Snapshot.live(home)
    wanted = dict(_release_work(snapshot))
    due = memory.due(wanted)
    # The catalog reads what the other steps write, so they take turns, even if new sessions make those stale again.
    steps = [name for name in due if wanted[name] != CATALOG_WORK]
    catalog = [name for name in due if wanted[name] == CATALOG_WORK]
    chosen = (catalog if memory.catalog_is_next else steps) or catalog or steps
    requests = [memory.launch(name, wanted[name]) for name in chosen]
    memory.catalog_is_next = bool(steps) and chosen == steps
    if not memory.catalog_is_next:
        memory.caught_up_at = time.time()
    register_partitions(context.instance, home)
    idle = "A step has failed, and will be tried again." if wanted else "The releases and the catalog are up to date."
    return dg.SensorResult(requests, None if requests else idle, memory.model_dump_json())


def _release_work(snapshot: Snapshot) -> Iterable[tuple[str, Work]]:
    for step in ReleaseSteps(snapshot).routine():
        for work in release_work([step], embed=True):
            yield fingerprint(step.output.path), work
    if not (catalog := CatalogStep(snapshot)).is_current():
        yield catalog.fingerprint, CATALOG_WORK


def _command_is_at_work(instance: dg.DagsterInstance, home: Home) -> bool:
    try:
        with home.lock("run").acquire(timeout=0):
            fail_abandoned_runs(instance, COMMAND_LINE)
    except Timeout:
        return True
    return False


SENSORS = [new_deliveries, stale_releases]
