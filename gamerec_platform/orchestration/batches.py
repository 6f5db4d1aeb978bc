"""One run for many small sessions, since a run of its own costs a short session several times what its steps do."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import dagster as dg

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.work import BATCH_OPS
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.settings import QUEUES
from gamerec_platform.orchestration.assets.common import Place
from gamerec_platform.orchestration.assets.sessions import (
    check_evaluations,
    code_version,
    made_step,
    recording_facts,
    steps_of,
)
from gamerec_platform.orchestration.io_manager import described
from gamerec_platform.orchestration.resources import Workplace, stop_if_terminated
from gamerec_platform.orchestration.runs import BATCH_JOB
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.store.home import Home

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation
SAFE_PATH = "PYTHONSAFEPATH"  # With this, a new process imports nothing from the user's working folder.


class _Outcome(NamedTuple):
    """What one session's steps leave for the run to record."""

    events: list[Event]
    frames: int
    failure: str | None


class BatchConfig(dg.Config):
    assets: dict[str, list[str]]  # By the session's partition, in the order in which they are made.


def batch_job(executor: dg.ExecutorDefinition, model_pool: str | None) -> dg.JobDefinition:
    @dg.op(name=BATCH_OPS[0], out=dg.Out(dg.Nothing, is_required=False))
    def without_model(context: dg.OpExecutionContext, config: BatchConfig, workplace: Place) -> Any:
        home, sessions = workplace.home, (config.assets.keys(), config.assets.values())
        if workplace.processes:
            open_home = partial(Home, home.path, home.settings, home.config, home.storage.s3_client)
            make = partial(_make_elsewhere, open_home, workplace.decoder_threads)
            outcomes = workplace.processes.map(make, *sessions)
        else:
            outcomes = map(partial(_make, workplace), *sessions)
        yield from _record(context, outcomes, workplace.progress)
        # Otherwise the second op would wait for the model's pool or its worker, with nothing to do.
        ops: Any = context.run.run_config["ops"]
        if ops[BATCH_OPS[1]]["config"]["assets"]:
            yield dg.Output(None)

    on_its_queue = {"dagster-celery/queue": QUEUES["embed"]}

    @dg.op(name=BATCH_OPS[1], ins={"after": dg.In(dg.Nothing)}, out={}, pool=model_pool, tags=on_its_queue)
    def with_model(context: dg.OpExecutionContext, config: BatchConfig, workplace: Place) -> Any:
        outcomes = (_make(workplace, partition, assets) for partition, assets in config.assets.items())
        yield from _record(context, outcomes, workplace.progress)

    @dg.job(name=BATCH_JOB, executor_def=executor)
    def job() -> None:
        """Materializes many small sessions. One that fails is left to a run of its own, which shows why."""
        with_model(without_model())

    return job


def _record(context: dg.OpExecutionContext, outcomes: Iterable[_Outcome], progress: Progress) -> Iterator[Event]:
    stop_if_terminated(context)
    for outcome in outcomes:
        progress.add_frames(outcome.frames)
        yield from outcome.events
        if outcome.failure:
            context.log.info(outcome.failure)
        stop_if_terminated(context)


def _make(workplace: Workplace, partition: str, assets: list[str]) -> _Outcome:
    events, frames, failure = list[Event](), list[int](), None
    try:
        steps = steps_of(workplace, partition, frames.append)
        events.extend(_events(steps, assets))  # Those before a failure are kept.
    except (dg.Failure, OSError) as error:
        failure = f"{partition} is left to a run of its own: {error}"
    return _Outcome(events, sum(frames), failure)


def _events(steps: SessionSteps, assets: list[str]) -> Iterator[Event]:
    """Make each asset as its own run would, and yield what that run would record."""
    partition = steps.record.key
    for name in assets:
        if (step := steps.steps.get(name)) is None:
            yield dg.AssetMaterialization(name, metadata=recording_facts(steps.record), partition=partition)
            continue
        if step.uses_model and steps.missing(embed=False):
            return  # An earlier step has failed, and `gamerec status` must go on naming that one.
        pending, metadata = made_step(steps, step)
        pending.store()
        output = pending.outputs[name]
        versions = {"dagster/data_version": output.folder.name, "dagster/code_version": code_version(step)}
        yield dg.AssetMaterialization(name, None, metadata | described(pending), partition, versions)
        if name == AUDIT:
            yield from check_evaluations(steps.record, output)


@contextmanager
def step_processes(count: int) -> Iterator[Executor]:
    """Return processes for a command's batches. The steps of a short session are mostly Python, so threads take turns.

    They start only when a batch needs them.
    """
    with ExitStack() as undo:
        if not os.environ.get(SAFE_PATH):
            os.environ[SAFE_PATH] = "1"
            undo.callback(os.environ.pop, SAFE_PATH)
        processes = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_the_command)
        undo.callback(processes.shutdown, cancel_futures=True)
        yield processes


def _end_with_the_command() -> None:
    def wait() -> None:
        command = multiprocessing.parent_process()
        assert command
        command.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to handle.
    threading.Thread(target=wait, daemon=True).start()


def _make_elsewhere(open_home: Callable[[], Home], threads: int, partition: str, assets: list[str]) -> _Outcome:
    """A home may hold connections, so each process opens its own."""
    return _make(Workplace(open_home(), threads), partition, assets)
