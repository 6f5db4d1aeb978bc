"""Where a run's steps execute. The assets do not know."""

import importlib
from types import ModuleType

import dagster as dg

from gamerec_platform.errors import UsageError
from gamerec_platform.orchestration.jobs import SESSION_KEYS
from gamerec_platform.orchestration.resources import home_from_environment


def load_cluster() -> ModuleType:
    try:
        importlib.import_module("dagster_postgres")
        return importlib.import_module("gamerec_platform.orchestration.cluster")
    except ModuleNotFoundError as error:
        raise UsageError(f"[cluster] needs {error.name}: in the checkout, run pip install '.[cluster]'") from error


@dg.executor(config_schema=dg.in_process_executor.config_schema.config_type)
def here_or_on_workers(context: dg.InitExecutorContext) -> dg.Executor:
    """With a [cluster] table, sessions go to Celery workers. All else needs the catalog, which is a local file.

    Here, a process for each step would cost more than most steps do, and the decoder has one of its own.
    """
    home = home_from_environment()
    if home.settings.cluster:
        home.share_settings()
        if SESSION_KEYS.issuperset(context.job.get_definition().asset_layer.executable_asset_keys):
            return load_cluster().celery_executor(home.settings.cluster)
    assert dg.in_process_executor.executor_creation_fn
    return dg.in_process_executor.executor_creation_fn(context)
