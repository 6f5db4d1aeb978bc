"""One run for many small sessions, since a run of its own costs a short session several times what its steps do."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from gamerec_platform.build.work import BATCH_OPS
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

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


class BatchConfig(dg.Config):
    assets: dict[str, list[str]]  # By the session's partition, in the order in which they are made.


def batch_job(executor: dg.ExecutorDefinition, model_pool: str | None) -> dg.JobDefinition:
    @dg.op(name=BATCH_OPS[0], out=dg.Out(dg.Nothing, is_required=False))
    def without_model(context: dg.OpExecutionContext, config: BatchConfig, workplace: Place) -> Any:
        yield from _materialize(context, config, workplace)
        # Otherwise the second op would wait for the model's pool or its worker, with nothing to do.
        ops: Any = context.run.run_config["ops"]
        if ops[BATCH_OPS[1]]["config"]["assets"]:
            yield dg.Output(None)

    on_its_queue = {"dagster-celery/queue": QUEUES["embed"]}

    @dg.op(name=BATCH_OPS[1], ins={"after": dg.In(dg.Nothing)}, out={}, pool=model_pool, tags=on_its_queue)
    def with_model(context: dg.OpExecutionContext, config: BatchConfig, workplace: Place) -> Any:
        yield from _materialize(context, config, workplace)

    @dg.job(name=BATCH_JOB, executor_def=executor)
    def job() -> None:
        """Materializes many small sessions. One that fails is left to a run of its own, which shows why."""
        with_model(without_model())

    return job


def _materialize(context: dg.OpExecutionContext, config: BatchConfig, workplace: Workplace) -> Iterator[Event]:
    for partition, assets in config.assets.items():
        stop_if_terminated(context)
        try:
            yield from _events(workplace, partition, assets)
        except (dg.Failure, OSError) as error:
            context.log.info(f"{partition} is left to a run of its own: {error}")


def _events(workplace: Workplace, partition: str, assets: list[str]) -> Iterator[Event]:
    """Make each asset as its own run would, and yield what that run would record."""
    steps = steps_of(workplace, partition)
    for name in assets:
        if name not in steps.steps:
            yield dg.AssetMaterialization(name, metadata=recording_facts(steps.record), partition=partition)
            continue
        pending, metadata = made_step(steps, step := steps.steps[name])
        pending.store()
        output = pending.outputs[name]
        versions = {"dagster/data_version": output.folder.name, "dagster/code_version": code_version(step)}
        yield dg.AssetMaterialization(name, None, metadata | described(pending), partition, versions)
        if name == AUDIT:
            yield from check_evaluations(steps.record, output)
