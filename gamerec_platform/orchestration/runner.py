"""Bring a home up to date: its sessions side by side, then its releases, then the catalog."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from filelock import Timeout

from gamerec_platform.errors import GamerecError, explain
from gamerec_platform.orchestration.instance import load_cluster
from gamerec_platform.orchestration.launcher import Launcher
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.cores import Cores
from gamerec_platform.pipeline.release_steps import RELEASE_STEPS, ReleaseSteps, ReleaseTask
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import CATALOG_WORK, Work, release_work, session_work
from gamerec_platform.progress import Countdown, Progress
from gamerec_platform.scanned import EVIDENCE
from gamerec_platform.store.home import Home

DOING = {
    **{step.name: step.doing for step in RELEASE_STEPS},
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

    def update_sessions(self, sessions: Iterable[SessionSteps], embed: bool, workers: int | None = None) -> None:
        pending = session_work(self.home, list(sessions), embed)
        if not pending:
            return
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
            at_once, scanned = (
                cores.workers,
                [steps.record for steps, _ in pending if not steps.output(EVIDENCE).is_complete()],
            )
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
            self._attempt(work)
        if not CatalogStep(snapshot).is_current():
            self._attempt(CATALOG_WORK)

    def materialize(self, work: Work) -> None:
        doing = DOING.get(work.assets[-1], f"Materializing {work.assets[-1]}")
        self.progress.say(f"{doing} of {work.partition}" if work.partition else doing)
        self.launched += 1
        self.launcher.materialize(work)

    def _attempt(self, work: Work) -> None:
        try:
            self.materialize(work)
        except GamerecError as error:
            self.failures.append(str(error))
