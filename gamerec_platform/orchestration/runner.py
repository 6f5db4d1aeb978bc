"""Bring a home up to date through Dagster: its sessions side by side, then its releases, then the catalog."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from filelock import Timeout

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.cores import Cores
from gamerec_platform.build.releases import ReleaseTask
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import CATALOG_WORK, Work, in_batches, release_work, session_work
from gamerec_platform.model.errors import GamerecError, StepError, explain
from gamerec_platform.model.progress import Countdown, Progress
from gamerec_platform.orchestration.batches import step_processes
from gamerec_platform.orchestration.instance import load_cluster
from gamerec_platform.orchestration.launcher import Launcher
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.steps.declaration import EMBEDDINGS
from gamerec_platform.steps.embedding.device import choose_device
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import SessionRecord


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
        """`records` are all of the home's. Return the home as it then is; only those that changed are read again."""
        sessions = [SessionSteps(self.home, record) for record in records]
        if pending := session_work(self.home, sessions, embed):
            batched = self._work_through(pending, embed, workers)
            worked = {steps.record.session_id for steps, _ in pending}
            idle = {name: steps for steps in sessions if (name := steps.record.session_id) not in worked}
            idle |= {steps.record.session_id: steps for steps in batched}
            sessions = [
                steps if (steps := idle.get(now.session_id)) and steps.record == now else SessionSteps(self.home, now)
                for now in self.home.sessions.all()
            ]
        return Snapshot.live(self.home, sessions)

    def _work_through(
        self, pending: list[tuple[SessionSteps, Work]], embed: bool, workers: int | None
    ) -> list[SessionSteps]:
        """Return the sessions that batches have finished, which have been read since."""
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
            if any(EMBEDDINGS in work.assets for _, work in pending):  # A refusal comes before hours of decoding.
                self.progress.say(f"Embedding on {choose_device(self.home.settings.compute.device).in_words}")
            at_once = cores.workers
            scanned = [steps.record for steps, _ in pending if not steps.output(EVIDENCE).is_complete()]
            self.progress.expect_frames((each.recording for each in scanned), any(each.quick for each in scanned))
            self.progress.expect_images()
        countdown, pool = Countdown([steps.record.recording for steps, _ in pending]), ThreadPoolExecutor(at_once)
        batched, left = self._run_batches(pending, embed, at_once, pool, countdown)
        futures = {pool.submit(self.launcher.materialize, work): steps for steps, work in left}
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
        return batched

    def _run_batches(
        self, pending: list[tuple[SessionSteps, Work]], embed: bool, at_once: int, pool: Executor, countdown: Countdown
    ) -> tuple[list[SessionSteps], list[tuple[SessionSteps, Work]]]:
        """Do the small sessions together. Return those that are done, and the work of the large and the failed ones."""
        done, left = [], {work.partition: (steps, work) for steps, work in pending}
        if not (batches := in_batches(pending, at_once)):
            return [], pending
        with step_processes(at_once) as processes:
            futures = {pool.submit(self.launcher.materialize_batch, each, processes): each for each in batches}
            for future in as_completed(futures):
                with suppress(GamerecError, OSError):  # Each session's own run will meet that again, and report it.
                    future.result()
                    sessions = [
                        SessionSteps(self.home, left[each.partition][0].record) for each in futures[future].works
                    ]
                    failed = {work.partition: (steps, work) for steps, work in session_work(self.home, sessions, embed)}
                    left |= failed
                    finished = [steps for steps in sessions if steps.record.key not in failed]
                    outcomes = [(steps.record.recording, steps.verdict["sync_status"]) for steps in finished]
                    for steps, line in zip(finished, countdown.finished_together(outcomes), strict=True):
                        self.progress.say(line)
                        del left[steps.record.key]
                    done += finished
        return done, list(left.values())

    def update_releases(self, snapshot: Snapshot, tasks: Iterable[ReleaseTask], embed: bool = True) -> None:
        """Do these steps and then the catalog. A failure is noted, and the rest goes on."""
        for work in release_work(tasks, embed):
            self._attempt(work, snapshot)
        # A frozen release has a catalog of its own, which is built when it is read.
        if not snapshot.frozen and not CatalogStep(snapshot).is_current():
            self._attempt(CATALOG_WORK, snapshot)

    def prepare(self, snapshot: Snapshot, tasks: Iterable[ReleaseTask] = ()) -> Snapshot:
        """The same for a command that cannot go on without them, so that a failure is raised."""
        known = len(self.failures)
        self.update_releases(snapshot, tasks)
        if failures := self.failures[known:]:
            raise StepError(failures[0])
        return snapshot

    def materialize(self, work: Work, snapshot: Snapshot | None = None) -> dict[str, Any]:
        self.progress.say(f"Making {work.assets[-1]}" + (f" for {work.partition}" if work.partition else ""))
        self.launched += 1
        return self.launcher.materialize(work, snapshot)

    def _attempt(self, work: Work, snapshot: Snapshot) -> None:
        try:
            self.materialize(work, snapshot)
        except GamerecError as error:
            self.failures.append(str(error))
