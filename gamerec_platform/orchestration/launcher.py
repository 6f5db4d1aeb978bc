"""Launch one piece of work as a Dagster run, in this process or on a cluster's workers."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import dagster as dg
from sqlalchemy.exc import DBAPIError

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import CATALOG_WORK, Batch, Work
from gamerec_platform.model.errors import GamerecError, StepError, UsageError
from gamerec_platform.orchestration.graph import build_definitions
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.partitions import PAIRS, SELECTIONS, add_partitions, register_partitions
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.orchestration.runs import (
    BATCH_JOB,
    COMMAND_LINE,
    LAUNCHER_TAG,
    PARTITION_TAG,
    SESSION_JOB,
    fail_abandoned_runs,
    job_of,
)
from gamerec_platform.steps.registry import all_steps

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

    def materialize(self, work: Work, snapshot: Snapshot | None = None) -> dict[str, Any]:
        """Return the metadata that was recorded, or raise the first step's error once the other steps are done."""
        on_workers = self._workplace.home.settings.cluster and job_of(work.assets[0]) == SESSION_JOB
        with run_history():
            result = self._on_workers(work) if on_workers else self._here(work, snapshot)
        if not result.success:
            raise _first_error(result.all_events)
        recorded = (event.materialization.metadata for event in result.get_asset_materialization_events())
        return {name: entry.value for metadata in recorded for name, entry in metadata.items()}

    def materialize_batch(self, batch: Batch, processes: Executor) -> None:
        """Do what can be done of it. What is left to do afterwards has failed, and is for runs of their own."""
        config = QUIET | batch.run_config
        with run_history():
            if self._workplace.home.settings.cluster:
                dg.execute_job(_for_workers(BATCH_JOB), self.instance, run_config=config, tags=TAGS)
                return
            with _defining:
                job = whole_job(BATCH_JOB)
            resources = {"workplace": replace(self._workplace, processes=processes)}
            job.execute_in_process(config, self.instance, raise_on_error=False, resources=resources, tags=TAGS)

    def _here(self, work: Work, snapshot: Snapshot | None) -> dg.ExecuteInProcessResult:
        with _defining:
            job = _job(work.assets, tuple(all_steps()))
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
        return dg.execute_job(
            _for_workers(SESSION_JOB),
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


def _for_workers(name: str) -> Any:
    return dg.build_reconstructable_job(__name__, whole_job.__name__, (name,), {}, "/")


def whole_job(name: str) -> dg.JobDefinition:
    """Workers find the job through this function."""
    return _definitions(tuple(all_steps())).resolve_job_def(name)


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
