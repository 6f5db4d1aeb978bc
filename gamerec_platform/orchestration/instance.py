"""The Dagster instance in a home, which the command line and the UI share."""

import importlib
import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg
import yaml

from gamerec_platform.build.cores import available_cores
from gamerec_platform.model.errors import UsageError
from gamerec_platform.store.home import CONFIG_VARIABLE, HOME_VARIABLE, Home
from gamerec_platform.store.location import LocalLocation, without

HEADER = "# Written by gamerec. Delete this line to keep your own changes.\n"
POSTGRES_VARIABLE = "GAMEREC_POSTGRES_URL"  # so that its password is in no dagster.yaml and in no task
EVENTS_VARIABLE = "GAMEREC_DAGSTER_EVENTS"
SILENT = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}  # nux is the UI's form for a mailing list
MISREAD = re.compile(r"[\[*?%]")  # Dagster takes its folder's path for a glob pattern, and for part of a URL


class ThreadedInstance(dg.DagsterInstance):
    """Dagster sets logging up afresh for each run. Without this, two threads deadlocked within their first two runs."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Any:
        with dg.DagsterInstance.local_temp(base_dir) as plain:
            return plain.get_ref().config_defaults(base_dir)

    def get_yaml_python_handlers(self) -> Sequence[logging.Handler]:
        return self._configured_handlers

    @cached_property
    def _configured_handlers(self) -> Sequence[logging.Handler]:
        return super().get_yaml_python_handlers() if self.get_python_log_dagster_handler_config() else []


def load_cluster() -> ModuleType:
    try:
        importlib.import_module("dagster_postgres")
        return importlib.import_module("gamerec_platform.orchestration.cluster")
    except ModuleNotFoundError as error:
        raise UsageError(f"[cluster] needs {error.name}: in the checkout, run pip install '.[cluster]'") from error


def environment_of(home: Home) -> dict[str, str]:
    """What Dagster's own processes need in order to find this home."""
    variables = {HOME_VARIABLE: str(home.path), CONFIG_VARIABLE: str(home.config or "")}
    variables["DAGSTER_DISABLE_TELEMETRY"] = "1"  # stops uploads, whichever instance a process opens
    if cluster := home.settings.cluster:  # dagster-postgres brings psycopg2, which is no longer SQLAlchemy's default
        variables[POSTGRES_VARIABLE] = cluster.postgres_url.replace("postgresql:", "postgresql+psycopg2:", 1)
    return variables


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    if home.settings.cluster:
        load_cluster()
        os.environ.update(environment_of(home))
    with dagster_home(home) as folder, _instance_in(folder) as instance, ExitStack() as idle:
        # Dagster connects anew for each event, and SQLite rewrites its files whenever the last connection closes.
        for file in (*folder.glob("events/*.db"), *folder.glob("history/runs.db")):
            idle.enter_context(closing(sqlite3.connect(file, check_same_thread=False))).execute("pragma schema_version")
        yield instance


@contextmanager
def dagster_home(home: Home) -> Iterator[Path]:
    """The instance's folder, ready for Dagster to open in this process or its children."""
    folder = home.path / "dagster"
    with home.lock("dagster"):
        if not folder.exists():
            # Dagster sets up its databases in several steps, and cannot open them if it is killed between two.
            draft = folder.with_name(".dagster.new")
            shutil.rmtree(draft, ignore_errors=True)
            _configure(home, draft)
            with _plain_path(draft) as plain, _instance_in(plain) as instance:
                instance.get_runs(limit=1), instance.all_asset_keys(), instance.all_instigator_state()
            draft.rename(folder)
        _configure(home, folder)
    with _plain_path(folder) as plain:
        yield plain


def _instance_in(folder: Path) -> dg.DagsterInstance:
    own_class = {"instance_class": {"module": __name__, "class": ThreadedInstance.__name__}}
    return dg.DagsterInstance.local_temp(str(folder), own_class)  # despite its name, the folder is kept


@contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    with without(MISREAD, folder) as plain:
        os.environ[EVENTS_VARIABLE] = str(plain / "events")  # an alias differs from one process to the next
        yield plain


def _configure(home: Home, folder: Path) -> None:
    file = LocalLocation(folder / "dagster.yaml")
    current = file.read_bytes() if file.stat() else HEADER.encode()
    is_ours = current.startswith(HEADER.encode())
    text = (HEADER + yaml.safe_dump(_our_config(home, folder))).encode() if is_ours else _silenced(current, file.uri)
    if text != current:
        file.write_bytes(text)


def _silenced(text: bytes, path: str) -> bytes:
    """A user's own settings, as they wrote them. Where a key comes twice, the last one counts."""
    ending = f"\n# Added by gamerec, which sends no telemetry.\n{yaml.safe_dump(SILENT)}".encode()
    try:
        for candidate in (text, text + ending):
            config = yaml.safe_load(candidate)
            if isinstance(config, dict) and config == config | SILENT:
                return candidate
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: cannot turn telemetry off in it: {' '.join(str(error).split())}") from error
    raise UsageError(f"{path}: cannot turn telemetry off in it: it is not a mapping")


def runs_at_once(home: Home) -> int:
    return cluster.sessions_at_once if (cluster := home.settings.cluster) else available_cores()


def _our_config(home: Home, folder: Path) -> dict[str, Any]:
    cluster = home.settings.cluster
    config: dict[str, Any] = SILENT | {
        "concurrency": {"runs": {"max_concurrent_runs": runs_at_once(home)}}
        # One model fills the machine. In a cluster, the workers' own queue limits it.
        | ({} if cluster else {"pools": {"default_limit": 1}}),
        "run_monitoring": {"enabled": not cluster, "free_slots_after_run_end_seconds": 30},
        "python_logs": {"python_log_level": "WARNING"},  # for the terminal; the UI shows every event
        "retention": {"sensor": {"purge_after_days": 7}},
        # Capturing a step's output takes over the whole process's, and several runs share that.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }
    if cluster:
        config["storage"] = {"postgres": {"postgres_url": {"env": POSTGRES_VARIABLE}}}
    # By default each run gets a database of its own, which costs more than a short session does.
    elif (folder / "events").exists() or not (folder / "history" / "runs").exists():  # unless the history is in those
        config["event_log_storage"] = {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": {"env": EVENTS_VARIABLE} if MISREAD.search(str(folder)) else str(folder / "events")},
        }
    return config
