"""Where a run's steps execute. The assets do not know."""

import importlib
from types import ModuleType

import dagster as dg

from gamerec_platform.errors import UsageError
from gamerec_platform.orchestration.resources import home_from_environment


def load_cluster() -> ModuleType:
    try:
        importlib.import_module("dagster_postgres")
        return importlib.import_module("gamerec_platform.orchestration.cluster")
    except ModuleNotFoundError as error:
        raise UsageError(f"[cluster] needs {error.name}: in the checkout, run pip install '.[cluster]'") from error


@dg.executor(config_schema=dg.in_process_executor.config_schema.config_type)
def here_or_on_workers(context: dg.InitExecutorContext) -> dg.Executor:
    """On Celery workers where the settings have a [cluster] table, and otherwise in the run's own process."""
    home = home_from_environment()
    if home.settings.cluster is None:
        assert dg.in_process_executor.executor_creation_fn
        return dg.in_process_executor.executor_creation_fn(context)
    home.share_settings()
    return load_cluster().celery_executor(home.settings.cluster)
