"""The cluster on loopback: one worker beside two, and the coordinator's work in a small home and in a large one.

It needs the programs that `make cluster-test` does, and two cores. The servers and the coordinator share those with
the workers, so they take time from two workers and none from one.
"""

import gc
import json
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median

import dagster as dg

from gamerec_platform.build.work import FEWEST_TO_BATCH
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.progress import Progress
from gamerec_platform.orchestration import launcher
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.runner import running
from gamerec_platform.orchestration.runs import BATCH_JOB
from gamerec_platform.store.home import Home
from tests import servers
from tests.benchmarks.large_home import large_home, record
from tests.benchmarks.workbench import Row, footage
from tests.cluster.loopback import loopback_cluster
from tests.orchestration.daemon import Daemon

SESSIONS, SESSION_S = 6, 20
SMALL_HOME, LARGE_HOME = 130, 1_300
ALONE = 6  # So few sessions arrive that each gets a run of its own.
SAMPLES = "[samples]\nat_least = 1\n"  # A short session is then sampled as sparsely as a long one.
WATCH = "[[watch]]\nsource = '{}'\nembed = false\nsettle_s = 0\n"


class Silent(Progress):
    def say(self, message):
        pass


def start_workers(cluster, count):
    """Return them once they are ready. Each has one process on a core of its own."""
    cores = {f"worker-{core}-of-{count}": core for core in sorted(os.sched_getaffinity(0))[:count]}
    assert len(cores) == count
    workers = [cluster.machine(name, "worker", "--workers", 1, core=core) for name, core in cores.items()]
    servers.wait_for(lambda: all("ready" in cluster.log(name) for name in cores), "the workers", 600)
    return workers


def deliver(cluster, name):
    """Return the seconds from the launch of a delivery to its last session's end, and the bytes that it left."""
    original, folder = footage(SESSION_S, game="second"), cluster.folder / name
    for number in range(SESSIONS):
        manifest = shutil.copytree(original, folder / f"{name}-{number}") / "session.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"session_uuid": manifest.parent.name}))
    servers.upload(cluster.endpoint, folder, "deliveries", name)
    home = Home.for_run(cluster.home("coordinator", SAMPLES)).establish()
    before = sum(entry.size for entry in home.store.walk())
    intake = register(home, discover([f"s3://deliveries/{name}"], home.settings, home.storage), name)
    with running(home) as runner:
        runner.progress, began = Silent(), time.perf_counter()
        snapshot = runner.update_sessions([intake.records[each] for each in intake.found], embed=False)
        took_s = time.perf_counter() - began
    assert not runner.failures and sum(each.is_kept for each in snapshot.members(name)) == SESSIONS, runner.failures
    return took_s, sum(entry.size for entry in home.store.walk()) - before


def copy_store(large, home):
    """The sensors read no table, so those are left out."""
    store = large.home / "store"
    files = [*store.glob("sessions/*.json"), *store.glob("ledgers/*.json")]
    files += store.glob("outputs/*/tiny-*/*/manifest.json")
    home.store.map(lambda path: (home.store / path.relative_to(store).as_posix()).write_bytes(path.read_bytes()), files)


def cpu_s(work):
    gc.collect()  # Each measurement then pays for its own garbage.
    began = time.process_time()
    work()
    return time.process_time() - began


def follow(daemon, request):
    """Launch the run and follow it to its end. `gamerec ui` also starts a process for that, whatever the home."""
    job = dg.build_reconstructable_job(launcher.__name__, "whole_job", (request.job_name,), {}, "/")
    options = {"tags": request.tags, "asset_selection": request.asset_selection}
    assert dg.execute_job(job, daemon.instance, run_config=launcher.QUIET | request.run_config, **options).success


def coordinate(cluster, sessions):
    """Return the coordinator's CPU seconds for an idle tick of each sensor, and for a session beyond those."""
    large, inbox = large_home(sessions), cluster.folder / f"inbox-{sessions}"
    inbox.mkdir()
    numbers = iter(range(sessions + 500_000, 1_000_000))  # No session of either home has one of these.
    home = Home.for_run(cluster.home("coordinator", SAMPLES + WATCH.format(large.source) + WATCH.format(inbox)))
    copy_store(large, home.establish())
    with open_instance(home) as instance:
        daemon = Daemon(home.path, instance)

        def settle():
            assert not daemon.requests()
            return "The next goes on" not in daemon.reason

        def look_at_releases():
            daemon.cursors.pop("stale_releases", None)
            assert daemon.requests("stale_releases"), daemon.reason

        def take_in(count):
            requests = daemon.requests()
            assert requests and all((each.job_name == BATCH_JOB) == (count > ALONE) for each in requests), daemon.reason
            with ThreadPoolExecutor(len(requests)) as pool:
                list(pool.map(lambda request: follow(daemon, request), requests))
            assert not daemon.requests() and "Failed" not in daemon.reason, (daemon.reason, home.failures.all())

        servers.wait_for(settle, "the sensor to read the store", 3600)
        idle_s = median(cpu_s(settle) for _ in range(3))
        costs = {"an idle tick of new_deliveries": idle_s}
        costs["a look of stale_releases"] = min(cpu_s(look_at_releases) for _ in range(2))
        # The first session pays for imports, and is not counted.
        for work, count in ((None, 1), ("a session in its own run", ALONE), ("a session in a batch", FEWEST_TO_BATCH)):
            for number in islice(numbers, count):
                record(inbox, number)
            took_s = cpu_s(lambda count=count: take_in(count))
            if work:
                costs[work] = (took_s - 2 * idle_s) / count
    return costs


def measure():
    with tempfile.TemporaryDirectory() as folder, loopback_cluster(Path(folder)) as cluster:
        (worker,) = start_workers(cluster, 1)
        one_s, stored = deliver(cluster, "one")
        servers.kill(worker)
        start_workers(cluster, 2)
        two_s, _ = deliver(cluster, "two")
        footage_s = SESSIONS * SESSION_S
        yield Row(f"{footage_s} s of 1080p60 with depth, on two workers", two_s, ("on one", one_s), faster=1.6)
        yield Row("the store for an hour of it, without embeddings", stored / footage_s * 3600 / 1e6, unit="MB")

        small, large = (coordinate(cluster, sessions) for sessions in (SMALL_HOME, LARGE_HOME))
        for work, took_s in large.items():
            bound = 1.25 if work.startswith("a session") else None
            yield Row(f"CPU for {work}, at {LARGE_HOME:,}", took_s, (f"at {SMALL_HOME}", small[work]), at_most=bound)
