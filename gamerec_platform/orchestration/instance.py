"""The Dagster instance in a home, which the command line and the UI share."""

import os
import shutil
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from gamerec_platform.orchestration.executor import load_cluster
from gamerec_platform.pipeline.cores import available_cores
from gamerec_platform.store.home import CONFIG_VARIABLE, HOME_VARIABLE, Home
from gamerec_platform.store.location import LocalLocation

HEADER = "# Written by gamerec. Delete this line to keep your own changes.\n"
POSTGRES_VARIABLE = "GAMEREC_POSTGRES_URL"  # so that its password is in no dagster.yaml and in no task


def environment_of(home: Home) -> dict[str, str]:
    """What Dagster's own processes need in order to find this home."""
    variables = {HOME_VARIABLE: str(home.path), CONFIG_VARIABLE: str(home.config or "")}
    if cluster := home.settings.cluster:  # dagster-postgres brings psycopg2, which is no longer SQLAlchemy's default
        variables[POSTGRES_VARIABLE] = cluster.postgres_url.replace("postgresql:", "postgresql+psycopg2:", 1)
    return variables


def open_instance(home: Home) -> dg.DagsterInstance:
    if home.settings.cluster:
        load_cluster()
        os.environ.update(environment_of(home))
    instance = dg.DagsterInstance.from_config(str(_dagster_home(home)))
    # Dagster sets logging up afresh for each run. That closes all handlers and deadlocks with a run in another thread.
    handlers = instance.get_yaml_python_handlers() if instance.get_python_log_dagster_handler_config() else []
    instance.get_yaml_python_handlers = lambda: handlers  # type: ignore[method-assign]
    return instance


def _dagster_home(home: Home) -> Path:
    folder = home.path / "dagster"
    with home.lock("dagster"):
        if not folder.exists():
            # Dagster sets up its databases in several steps, and cannot open them if it is killed between two.
            draft = folder.with_name(".dagster.new")
            shutil.rmtree(draft, ignore_errors=True)
            _configure(home, draft)
            with dg.DagsterInstance.from_config(str(draft)) as instance:
                instance.get_runs(limit=1), instance.all_asset_keys(), instance.all_instigator_state()
            draft.rename(folder)
        _configure(home, folder)
    return folder


def _configure(home: Home, folder: Path) -> None:
    cluster = home.settings.cluster
    config: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": cluster.sessions_at_once if cluster else available_cores()}},
        "python_logs": {"python_log_level": "WARNING"},  # for the terminal; the UI shows every event
        "retention": {"sensor": {"purge_after_days": 7}},
        # Capturing a step's output takes over the whole process's, and several runs share that.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }
    if cluster:
        config["storage"] = {"postgres": {"postgres_url": {"env": POSTGRES_VARIABLE}}}
    else:  # by default each run gets a database of its own, which costs more than a short session does
        config["event_log_storage"] = {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": str(folder / "events")},
        }
    file, text = LocalLocation(folder / "dagster.yaml"), (HEADER + yaml.safe_dump(config)).encode()
    current = file.read_bytes() if file.stat() else HEADER.encode()
    if current != text and current.startswith(HEADER.encode()):
        file.write_bytes(text)
