"""Bring a home up to date through Dagster: its sessions side by side, then its releases, then the catalog."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import dagster as dg
from filelock import Timeout
from sqlalchemy.exc import DBAPIError

from gamerec_platform.model.errors import GamerecError, StepError, UsageError, explain
from gamerec_platform.model.progress import Countdown, Progress
from gamerec_platform.orchestration.graph import build_definitions
from gamerec_platform.orchestration.instance import load_cluster, open_instance
from gamerec_platform.orchestration.partitions import PAIRS, SELECTIONS, add_partitions, register_partitions
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.orchestration.runs import (
    COMMAND_LINE,
    LAUNCHER_TAG,
    PARTITION_TAG,
    SESSION_JOB,
    fail_abandoned_runs,
    job_of,
)
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.release_steps import RELEASE_STEPS, ReleaseSteps, ReleaseTask
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import CATALOG_WORK, Work, release_work, session_work
from gamerec_platform.steps import MODULES
from gamerec_platform.steps.embedding.model import require_device
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import SessionRecord

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
TAGS = {LAUNCHER_TAG: COMMAND_LINE}
_defining = threading.Lock()


class Launcher:
    """Its maker holds the home's `run` lock. `materialize` may be called from several threads."""

    def __init__(self, workplace: Workplace, until: ExitStack) -> None:
        self._workplace = workplace
        with run_history():
            self.instance = until.enter_context(open_instance(workplace.home))
            register_partitions(self.instance, workplace.home)
            fail_abandoned_runs(self.instance, COMMAND_LINE)

    def materialize(self, work: Work, snapshot: Snapshot | None = None) -> None:
        """Raises the first step's error. The steps that do not depend on it are still done."""
        on_workers = self._workplace.home.settings.cluster and job_of(work.assets[0]) == SESSION_JOB
        with run_history():
            result = self._on_workers(work) if on_workers else self._here(work, snapshot)
        if not result.success:
            raise _first_error(result.all_events)

    def _here(self, work: Work, snapshot: Snapshot | None) -> dg.ExecuteInProcessResult:
        with _defining:
            job = _job(work.assets, tuple(MODULES))
        if work.partition and job.partitions_def in (PAIRS, SELECTIONS):
            add_partitions(self.instance, PAIRS if job.partitions_def == PAIRS else SELECTIONS, [work.partition])
        return job.execute_in_process(
            run_config=QUIET | work.run_config,
            instance=self.instance,
            partition_key=work.partition,
            raise_on_error=False,
            resources={"workplace": replace(self._workplace, known=snapshot)},
            tags=TAGS,
        )

    def _on_workers(self, work: Work) -> dg.JobExecutionResult:
        job = dg.build_reconstructable_job(__name__, whole_job.__name__, (SESSION_JOB,), {}, "/")
        return dg.execute_job(
            job,
            self.instance,
            run_config=QUIET | work.run_config,
            tags=TAGS | {PARTITION_TAG: work.partition},
            asset_selection=list(map(dg.AssetKey, work.assets)),
        )


@contextmanager
def run_history() -> Iterator[None]:
    """A full disk or a lost database, met while Dagster keeps its records, as one sentence."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, DBAPIError | sqlite3.Error):
            cause = cause.__cause__
        if cause is None:
            raise
        reason = " ".join(str(getattr(cause, "orig", cause)).split())
        raise StepError(f"Dagster cannot record its runs: {reason}") from error


def whole_job(name: str) -> dg.JobDefinition:
    """Workers find the job through this function."""
    return _definitions(tuple(MODULES)).resolve_job_def(name)


@cache
def _definitions(steps: tuple[str, ...]) -> dg.Definitions:
    """No pool: a command's threads share one model, and a worker's queue limits its own. `steps` keys the cache."""
    return build_definitions(model_pool=None)


@cache
def _job(assets: tuple[str, ...], steps: tuple[str, ...]) -> dg.JobDefinition:
    job = whole_job(job_of(assets[0]))
    return job if assets == CATALOG_WORK.assets else job.get_subset(asset_selection=set(map(dg.AssetKey, assets)))


def _first_error(events: Sequence[dg.DagsterEvent]) -> GamerecError:
    for event in (event for event in events if event.is_step_failure):
        if error := event.step_failure_data.error:
            while error.cause and error.message.startswith("dagster."):  # its wrappers, down to what was raised
                error = error.cause
            kind, _, text = error.message.strip().partition(": ")
            if error.cls_name == UsageError.__name__:
                return UsageError(text)
            return StepError(f"{event.step_key}: {text if kind.startswith('gamerec_platform.') else f'{kind}: {text}'}")
    return StepError("the run failed, perhaps because a worker's process died; `gamerec ui` shows its log")


DOING = {
    **{step.name: step.doing for step in RELEASE_STEPS},
    "clip_selection": "Picking the clips",
    "catalog": "Building the catalog",
    "dataset_card": "Writing the card",
    "training_export": "Exporting the clips",
}


@contextmanager
def running(home: Home) -> Iterator["Runner"]:
    """Commands that change a home take turns."""
    runner, lock = Runner(home), home.lock("run")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        runner.progress.say(f"Waiting for another command that is working on {home.path}")
        lock.acquire()
    with runner.held:
        runner.held.callback(lock.release)
        yield runner


@dataclass
class Runner:
    home: Home
    progress: Progress = field(default_factory=Progress)
    failures: list[str] = field(default_factory=list)
    launched: int = 0
    held: ExitStack = field(default_factory=ExitStack)
    _decoder_threads: int = 0

    @cached_property
    def launcher(self) -> Launcher:
        """Made only when there is work."""
        return Launcher(Workplace(self.home, self._decoder_threads, self.progress), self.held)

    def update_sessions(self, records: Iterable[SessionRecord], embed: bool, workers: int | None = None) -> Snapshot:
        """Of all the home's sessions. Returns the home as it then is; only those that changed are read again."""
        sessions = [SessionSteps(self.home, record) for record in records]
        if pending := session_work(self.home, sessions, embed):
            self._work_through(pending, embed, workers)
            worked = {steps.record.session_id for steps, _ in pending}
            idle = {name: steps for steps in sessions if (name := steps.record.session_id) not in worked}
            sessions = [
                steps if (steps := idle.get(now.session_id)) and steps.record == now else SessionSteps(self.home, now)
                for now in self.home.sessions.all()
            ]
        return Snapshot.live(self.home, sessions)

    def _work_through(self, pending: list[tuple[SessionSteps, Work]], embed: bool, workers: int | None) -> None:
        # The largest go first, so that none is left to run alone at the end.
        pending.sort(key=lambda item: -item[0].record.recording.size_bytes)
        cores = Cores.shared_by(len(pending), workers)
        self._decoder_threads, self.launched = cores.decoder_threads, self.launched + len(pending)
        self.progress.say(f"{len(pending)} to process")
        if cluster := self.home.settings.cluster:
            at_once = workers or cluster.sessions_at_once
            for queue in set(load_cluster().unserved_queues(cluster)) - (set() if embed else {"embed"}):
                self.progress.say(f"No worker of the {queue} queue has answered. Its steps will wait for one.")
        else:
            if embed:
                require_device(self.home.settings.compute.device)  # now, and not after hours of decoding
            at_once = cores.workers
            scanned = [steps.record for steps, _ in pending if not steps.output(EVIDENCE).is_complete()]
            self.progress.expect_frames((each.recording for each in scanned), any(each.quick for each in scanned))
            self.progress.expect_images()
        countdown, pool = Countdown([steps.record.recording for steps, _ in pending]), ThreadPoolExecutor(at_once)
        futures = {pool.submit(self.launcher.materialize, work): steps for steps, work in pending}
        for future in as_completed(futures):
            recording = futures[future].record.recording
            try:
                future.result()
                outcome = futures[future].verdict["sync_status"]
            except (GamerecError, OSError) as error:
                self.failures.append(f"{recording.session_id}: {explain(error)}")
                outcome = "failed"
            self.progress.say(countdown.finished(recording, outcome))
        pool.shutdown()
        self.progress.finish()

    def update_releases(
        self, snapshot: Snapshot, embed: bool = True, steps: Iterable[ReleaseTask] | None = None
    ) -> None:
        """The routine steps, or those given; then the catalog."""
        for work in release_work(ReleaseSteps(snapshot).routine() if steps is None else steps, embed):
            self._attempt(work, snapshot)
        if not CatalogStep(snapshot).is_current():
            self._attempt(CATALOG_WORK, snapshot)

    def materialize(self, work: Work, snapshot: Snapshot | None = None) -> None:
        doing = DOING.get(work.assets[-1], f"Materializing {work.assets[-1]}")
        self.progress.say(f"{doing} of {work.partition}" if work.partition else doing)
        self.launched += 1
        self.launcher.materialize(work, snapshot)

    def _attempt(self, work: Work, snapshot: Snapshot) -> None:
        try:
            self.materialize(work, snapshot)
        except GamerecError as error:
            self.failures.append(str(error))
