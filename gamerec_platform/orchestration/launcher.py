"""Materialize work through Dagster from the command line, on the instance that the UI reads."""

import threading
from functools import cache

import dagster as dg

from gamerec_platform.errors import GamerecError, StepError, UsageError
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.jobs import job_of
from gamerec_platform.orchestration.partitions import PAIRS, add_partitions, register_partitions
from gamerec_platform.orchestration.resources import Workplace
from gamerec_platform.pipeline.work import CATALOG_WORK, Work

LAUNCHER_TAG = {"gamerec/launcher": "command line"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_defining = threading.Lock()


class Launcher:
    """Its maker holds the home's `run` lock. `materialize` may be called from several threads."""

    def __init__(self, workplace: Workplace) -> None:
        self._workplace = workplace
        self.instance = open_instance(workplace.home)
        register_partitions(self.instance, workplace.home)
        for run in self.instance.get_runs(dg.RunsFilter(statuses=UNFINISHED, tags=LAUNCHER_TAG)):
            self.instance.report_run_failed(run, "The command that launched this run was killed.")

    def materialize(self, work: Work) -> None:
        """Raises the first step's error. The steps that do not depend on it are still done."""
        with _defining:
            job = _job(work.assets)
        if work.partition and job.partitions_def == PAIRS:
            add_partitions(self.instance, PAIRS, [work.partition])
        result = job.execute_in_process(
            run_config=QUIET | ({"ops": {work.assets[0]: {"config": work.config}}} if work.config else {}),
            instance=self.instance,
            partition_key=work.partition,
            raise_on_error=False,
            resources={"workplace": self._workplace},
            tags=LAUNCHER_TAG,
        )
        if not result.success:
            raise _first_error(result)


@cache
def _job(assets: tuple[str, ...]) -> dg.JobDefinition:
    from gamerec_platform.definitions import defs

    job = defs.resolve_job_def(job_of(assets[0]))
    return job if assets == CATALOG_WORK.assets else job.get_subset(asset_selection=set(map(dg.AssetKey, assets)))


def _first_error(result: dg.ExecuteInProcessResult) -> GamerecError:
    for event in result.get_step_failure_events():
        if error := event.step_failure_data.error:
            cause = error.cause or error
            message = cause.message.strip()
            kind, _, text = message.partition(": ")
            if cause.cls_name == UsageError.__name__:
                return UsageError(text)
            return StepError(f"{event.step_key}: {text if kind.startswith('gamerec_platform.') else message}")
    return StepError(f"the run {result.run_id} failed; `gamerec ui` shows its log")
