"""The assets, jobs, sensors and resources, put together."""

import os
from typing import Any

import dagster as dg

from gamerec_platform.orchestration.assets import outputs, releases, sessions
from gamerec_platform.orchestration.assets.catalog import catalog_asset
from gamerec_platform.orchestration.assets.common import IO_MANAGER
from gamerec_platform.orchestration.batches import batch_job
from gamerec_platform.orchestration.instance import load_cluster
from gamerec_platform.orchestration.io_manager import StoreIOManager
from gamerec_platform.orchestration.resources import HomeResource
from gamerec_platform.orchestration.runs import BATCH_JOB, job_of, session_keys
from gamerec_platform.orchestration.sensors import sensors_of
from gamerec_platform.steps.registry import release_steps, session_steps

MODEL_POOL = "gamerec_model"


def build_definitions(
    home: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    *,
    model_pool: str | None = MODEL_POOL,
) -> dg.Definitions:
    """gamerec's assets, jobs and sensors for a home, to merge with your own. The default home is GAMEREC_HOME.

    The steps that load the embedding model take turns in `model_pool`, up to the limit that your instance gives it.
    """
    place = HomeResource(home=str(home) if home else None, config=str(config) if config else None)
    assets = [
        sessions.recordings,
        *(sessions.asset_of(step, model_pool) for step in session_steps().values()),
        releases.release_membership,
        *(releases.asset_of(step, model_pool) for step in release_steps().values()),
        catalog_asset(),
        outputs.clip_selection,
        outputs.dataset_card,
        outputs.training_export,
        outputs.publication,
    ]
    by_job: dict[str, list[dg.AssetsDefinition]] = {}
    for asset in assets:
        by_job.setdefault(job_of(asset.op.name), []).append(asset)
    executor = executor_for(place)
    asset_jobs: dict[str, Any] = {
        name: dg.define_asset_job(name, own, executor_def=executor) for name, own in by_job.items()
    }
    jobs = asset_jobs | {BATCH_JOB: batch_job(executor, model_pool)}
    store = StoreIOManager(lambda asset, partition: releases.stored_output(place.open(), asset, partition))
    return dg.Definitions(
        assets=assets, jobs=jobs.values(), sensors=sensors_of(jobs), resources={"workplace": place, IO_MANAGER: store}
    )


def executor_for(place: HomeResource) -> dg.ExecutorDefinition:
    @dg.executor(config_schema=dg.in_process_executor.config_schema.config_type)
    def here_or_on_workers(context: dg.InitExecutorContext) -> dg.Executor:
        """With a [cluster] table, sessions go to Celery workers. All else needs the catalog, which is a local file.

        Here, a process for each step would cost more than most steps do, and the decoder has one of its own.
        """
        home = place.open()
        if home.settings.cluster:
            home.share_settings()
            if session_keys().issuperset(context.job.get_definition().asset_layer.executable_asset_keys):
                return load_cluster().executor_on(home.settings.cluster, context)
        assert dg.in_process_executor.executor_creation_fn
        return dg.in_process_executor.executor_creation_fn(context)

    return here_or_on_workers
