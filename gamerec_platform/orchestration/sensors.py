"""Sensors that take a delivery from its arrival to the catalog. They plan as `gamerec run` does."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dagster as dg
from filelock import Timeout
from pydantic import BaseModel

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import CATALOG_WORK, Work, in_batches, release_work
from gamerec_platform.layouts.discovery import some_of
from gamerec_platform.model.errors import UsageError
from gamerec_platform.orchestration import runs
from gamerec_platform.orchestration.assets.common import Place
from gamerec_platform.orchestration.instance import runs_at_once
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.steps.registry import release_steps
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint

LOOK_EVERY_S = 30
MOST_RUNS = 200  # So many sessions' runs may be queued or at work. Each request costs a tick about 8.5 ms of its 60 s.
FIRST_RETRY_S, LONGEST_RETRY_S = 60, 6 * 3600
CATCH_UP_EVERY_S = 1800  # while sessions keep coming, the releases wait for a lull, but no longer than this
# The work on releases grows with the home. So a slow look or build is followed by a rest several times as long.
QUICK_LOOK_S, QUICK_BUILD_S, REST_TIMES = 10, 60, 4
AHEAD_OF_SESSIONS = {"dagster/priority": "1"}
HELD = "A run was terminated, so this waits until you materialize it, or its files or settings change: {}."


class Memory(BaseModel):
    """A sensor's cursor. It holds fingerprints, and no session's id."""

    attempts: dict[str, tuple[int, float]] = {}  # how often a piece of work was launched, and when last
    terminated: dict[str, str] = {}  # for each run that a person ended, the work that was wanted then
    caught_up_at: float = 0
    catalog_is_next: bool = False
    rested_at: float = 0  # After a slow look that found nothing to launch, the next one waits until then.

    def held(self, instance: dg.DagsterInstance, wanted: Mapping[str, Work]) -> set[str]:
        """Return the work whose latest run was terminated."""
        cancelled = instance.get_run_records(dg.RunsFilter(statuses=[runs.Status.CANCELED]), ascending=True)
        stopped = {
            (job, partition): record
            for record in cancelled
            for job in runs.jobs_of(record.dagster_run)
            for partition in runs.partitions_in(record.dagster_run)
        }
        known = {_mark(record.dagster_run, partition) for (_, partition), record in stopped.items()}
        self.terminated = {mark: name for mark, name in self.terminated.items() if mark in known}
        held, jobs = set(), runs.jobs_by_asset()
        for name, work in wanted.items():
            record = stopped.get((job := jobs[work.assets[0]], work.partition))
            if record is None or runs.latest_run_number(instance, job, work.partition) > record.storage_id:
                continue
            if self.terminated.setdefault(_mark(record.dagster_run, work.partition), name) == name:
                held.add(name)
        return held

    def due(self, wanted: Mapping[str, Work]) -> list[str]:
        """Work that is still wanted after its run has ended has failed, so it waits twice as long each time."""
        self.attempts = {name: attempt for name, attempt in self.attempts.items() if name in wanted}
        waits_s = {
            name: min(FIRST_RETRY_S * 2 ** min(n - 1, 20), LONGEST_RETRY_S) for name, (n, _) in self.attempts.items()
        }
        return [name for name in wanted if name not in waits_s or time.time() - self.attempts[name][1] >= waits_s[name]]

    def launch_sessions(
        self, due: Mapping[str, tuple[SessionSteps, Work]], room: int, at_once: int
    ) -> list[dg.RunRequest]:
        """Return at most `room` requests. Small sessions share a run, but only at their first attempt."""
        names = {work.partition: name for name, (_, work) in due.items()}
        batches = in_batches([each for name, each in due.items() if name not in self.attempts], at_once)
        batched = {work.partition for batch in batches for work in batch.works}
        for batch in batches[:room]:
            self.attempts |= {names[work.partition]: (1, time.time()) for work in batch.works}
        requests = [dg.RunRequest(job_name=runs.BATCH_JOB, run_config=batch.run_config) for batch in batches[:room]]
        # What has been tried least comes first, so that sessions that keep failing cannot take up all the room.
        alone = [name for name, (_, work) in due.items() if work.partition not in batched]
        alone.sort(key=lambda name: self.attempts.get(name, (0, 0)))
        return requests + [self.launch(name, due[name][1]) for name in alone[: room - len(requests)]]

    def launch(self, name: str, work: Work) -> dg.RunRequest:
        """Without a run key, since Dagster launches each key only once."""
        self.attempts[name] = self.attempts.get(name, (0, 0))[0] + 1, time.time()
        selection = None if work == CATALOG_WORK else list(map(dg.AssetKey, work.assets))
        job = runs.job_of(work.assets[0])
        tags = {} if job == runs.SESSION_JOB else AHEAD_OF_SESSIONS
        return dg.RunRequest(
            job_name=job, asset_selection=selection, partition_key=work.partition, run_config=work.run_config, tags=tags
        )


def _mark(run: dg.DagsterRun, partition: str | None) -> str:
    return fingerprint(run.run_id, partition) if run.job_name == runs.BATCH_JOB else run.run_id


def sensors_of(jobs: Mapping[str, Any]) -> list[dg.SensorDefinition]:
    across = [jobs[name] for name in sorted({runs.CATALOG_JOB, *map(runs.job_of, release_steps())})]
    return [_sensor(new_deliveries, [jobs[runs.SESSION_JOB], jobs[runs.BATCH_JOB]]), _sensor(stale_releases, across)]


def _sensor(
    plan: Callable[[dg.SensorEvaluationContext, Home, Memory], dg.SensorResult], jobs: list[Any]
) -> dg.SensorDefinition:
    @dg.sensor(
        name=plan.__name__,
        description=plan.__doc__,
        jobs=jobs,
        minimum_interval_seconds=LOOK_EVERY_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def tick(context: dg.SensorEvaluationContext, workplace: Place) -> dg.SensorResult:
        from gamerec_platform.home.glance import StillReading, glance_at  # It imports boto3, which is slow.

        if reason := _why_wait(context.instance, workplace.home):
            return dg.SensorResult(skip_reason=reason)
        try:
            return plan(context, glance_at(workplace.home), Memory.model_validate_json(context.cursor or "{}"))
        except StillReading:
            return dg.SensorResult(
                skip_reason="There is more to read from S3 than one tick has time for. The next goes on."
            )

    return tick


def new_deliveries(context: dg.SensorEvaluationContext, home: Home, memory: Memory) -> dg.SensorResult:
    """Materializes each session under a [[watch]] source once it is whole and at rest, and any that is stale."""
    from gamerec_platform.home.arrivals import Arrivals  # It imports boto3, which is slow.

    # Asked first: a run that ends while the sources are being listed must not look like one that failed.
    at_work = list(filter(runs.is_of_a_session, runs.unfinished_runs(context.instance)))
    busy = {partition for run in at_work for partition in runs.partitions_in(run)}
    arrivals = Arrivals(home, time.time())
    pending = {fingerprint(steps.record): (steps, work) for steps, work in arrivals.work()}
    wanted = {name: work for name, (_, work) in pending.items()}
    register_partitions(context.instance, home)
    held = memory.held(context.instance, wanted)
    due = [name for name in memory.due(wanted) if wanted[name].partition not in busy and name not in held]
    room = max(0, MOST_RUNS - len(at_work))
    requests = memory.launch_sessions({name: pending[name] for name in due}, room, runs_at_once(home))
    news = [_held_back(wanted, held), *arrivals.news()] if held else arrivals.news()
    for line in (*arrivals.faults, *news) if requests else ():  # such a tick has no message of its own
        context.log.warning(line)
    idle = {
        name: str(work.partition) for name, work in wanted.items() if name not in held and work.partition not in busy
    }
    for state, names in {
        "At work": [str(work.partition) for name, work in wanted.items() if name not in held and name not in idle],
        "Waiting for their turn": [partition for name, partition in idle.items() if name not in memory.attempts],
        "Failed, and waiting to be tried again": [each for name, each in idle.items() if name in memory.attempts],
    }.items():
        if names:
            news.append(f"{state}: {some_of(names)}.")
    if not home.settings.watch:
        news.append("The settings have no [[watch]] table.")
    if arrivals.faults and not requests:  # a tick that fails is red, where one that skips looks idle
        context.update_cursor(memory.model_dump_json())
        raise UsageError(" ".join([*(f"{fault}." for fault in arrivals.faults), *news]))
    return dg.SensorResult(
        requests, None if requests else " ".join(news) or "Nothing is new.", memory.model_dump_json()
    )


def stale_releases(context: dg.SensorEvaluationContext, home: Home, memory: Memory) -> dg.SensorResult:
    """Brings contributions, coverage maps and then the catalog up to date with the finished sessions."""
    at_work = runs.unfinished_runs(context.instance)
    is_too_soon = at_work and time.time() - memory.caught_up_at < CATCH_UP_EVERY_S
    if is_too_soon or not all(map(runs.is_of_a_session, at_work)):
        return dg.SensorResult(skip_reason="Other runs have to end first.")
    if (left_s := max(memory.rested_at, _rested_at(context.instance)) - time.time()) > 0:
        return dg.SensorResult(skip_reason=f"The home is large, so the next look at it waits for {left_s:.0f} s more.")
    began_s = time.process_time()
    snapshot = Snapshot.live(home)
    wanted = dict(_release_work(snapshot))
    held = memory.held(context.instance, wanted)
    due = [name for name in memory.due(wanted) if name not in held]
    # The catalog reads what the other steps write, so they take turns, even if new sessions make those stale again.
    steps = [name for name in due if wanted[name] != CATALOG_WORK]
    catalog = [name for name in due if wanted[name] == CATALOG_WORK]
    chosen = (catalog if memory.catalog_is_next else steps) or catalog or steps
    requests = [memory.launch(name, wanted[name]) for name in chosen]
    memory.catalog_is_next = bool(steps) and chosen == steps
    if not memory.catalog_is_next:
        memory.caught_up_at = time.time()
    if requests:
        register_partitions(context.instance, home)
    elif (took_s := time.process_time() - began_s) > QUICK_LOOK_S:
        memory.rested_at = time.time() + REST_TIMES * took_s
    idle = "The releases and the catalog are up to date."
    if stale := [name for name, session in snapshot.sessions.items() if session.is_stale]:
        idle = f"The catalog lists these as they were, until they are redone: {some_of(stale)}."
    if wanted:
        idle = _held_back(wanted, held) if held else "A step has failed, and will be tried again."
    return dg.SensorResult(requests, None if requests else idle, memory.model_dump_json())


def _rested_at(instance: dg.DagsterInstance) -> float:
    """Return when the next build may begin. A large home would otherwise be built again for each arrival."""
    built = dg.RunsFilter(job_name=runs.CATALOG_JOB, statuses=[runs.Status.SUCCESS])
    for last in instance.get_run_records(built, limit=1):
        if last.start_time and last.end_time and (took_s := last.end_time - last.start_time) > QUICK_BUILD_S:
            return last.end_time + min(REST_TIMES * took_s, CATCH_UP_EVERY_S)
    return 0


def _release_work(snapshot: Snapshot) -> Iterable[tuple[str, Work]]:
    for task in ReleaseSteps(snapshot).routine():
        if not task.lacks:
            yield from ((fingerprint(task.output.path), work) for work in release_work([task]))
    if not (catalog := CatalogStep(snapshot)).is_current():
        yield catalog.fingerprint, CATALOG_WORK


def _held_back(wanted: Mapping[str, Work], held: set[str]) -> str:
    return HELD.format(some_of(sorted({wanted[name].partition or wanted[name].assets[-1] for name in held})))


def _why_wait(instance: dg.DagsterInstance, home: Home) -> str | None:
    """Return who else is at work on the home, and would be doubled, or None."""
    try:
        with home.lock("run").acquire(timeout=0):
            runs.fail_abandoned_runs(instance, runs.COMMAND_LINE)
    except Timeout:
        return "A gamerec command is working on the home."
    return "A backfill is under way." if runs.is_backfilling(instance) else None
