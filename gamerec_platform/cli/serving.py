"""The commands that keep running: `ui` and `worker`."""

import fcntl
import os
import socket
import sys
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from gamerec_platform.build.cores import available_cores
from gamerec_platform.cli.flags import POSITIVE, USUAL_HOME, HomeFlags, up_to_date, warn_of_absent_watches
from gamerec_platform.cli.keeper import run_kept
from gamerec_platform.cli.printing import warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import QUEUES
from gamerec_platform.orchestration.instance import dagster_home, environment_of, load_cluster, open_instance
from gamerec_platform.orchestration.launcher import run_history
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.orchestration.runs import fail_abandoned_runs
from gamerec_platform.store.home import Home, is_home

HOW_TO_BEGIN = """{home} is not a gamerec home yet. To begin, do one of these:
  gamerec demo && gamerec ui --home gamerec-demo       to look around
  gamerec run RECORDINGS && gamerec ui                 with your own files, and the same --home for both
or have the UI fill the home as files arrive. For that, create {home}/gamerec.toml with these two lines:
  [[watch]]
  source = "/full/path/to/recordings"
"""


def ui_command(
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gt=0, lt=65536))] = 3000,
    host: str = "127.0.0.1",
    place: HomeFlags = USUAL_HOME,
) -> int:
    home = place.for_run()
    if not home.settings.watch and not is_home(home.path):
        raise UsageError(HOW_TO_BEGIN.format(home=home.path).rstrip())
    home = up_to_date(home.establish()) if home.settings.watch else place.open()
    lock = _claim(home, f"http://{host}:{port}")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:  # Dagster would run the sensors all the same.
        os.close(lock)
        raise UsageError(f"cannot serve at {host}:{port}; choose another --port ({error.strerror})") from error
    with run_history(), open_instance(home) as instance:
        register_partitions(instance, home)
        fail_abandoned_runs(instance, None)
    warn_of_absent_watches(home)
    warn(f"Dagster's UI will be at http://{host}:{port}. Ctrl-C stops it.")
    code = ["--module-name", "gamerec_platform.definitions", "--working-directory", str(home.path)]
    address = ["--host", host, "--port", str(port), "--log-level", "warning"]
    python = [sys.executable, "-P", "-W", "ignore:Function `dev_command`"]  # Its successor is a separate install.
    with dagster_home(home) as folder:
        variables = os.environ | {"DAGSTER_HOME": str(folder)} | environment_of(home)
        # Dagster reads a dagster.yaml and a .env from its working folder.
        return run_kept([*python, "-m", "dagster", "dev", *code, *address], home.path, variables, lock)


def _claim(home: Home, address: str) -> int:
    """Return the descriptor of a lock on the home's UI, since two daemons would launch each run twice."""
    (path := home.path / "locks" / "ui.lock").parent.mkdir(exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another `gamerec ui` is serving this home, at {path.read_text()}") from None
    path.write_text(address)
    return descriptor


def worker_command(
    *,
    queue: Annotated[Literal["sessions", "embed"] | None, Parameter(help="By default it takes both.")] = None,
    workers: Annotated[
        int | None, POSITIVE, Parameter(help="Steps at once. By default it is one a core, or one with embed.")
    ] = None,
    place: HomeFlags = USUAL_HOME,
) -> int:
    home = place.for_run()
    if home.settings.cluster is None:
        raise UsageError("a worker needs settings with a [cluster] table; name them with --config")
    cluster, queues = load_cluster(), [queue] if queue else list(QUEUES)
    os.environ.update(environment_of(home.establish()))
    # Each process that embeds holds its own copy of the model, and one batch already fills the machine.
    processes = workers or (1 if "embed" in queues else available_cores())
    return cluster.serve(home.settings.cluster, queues, processes, f"gamerec-{os.getpid()}@{socket.gethostname()}")
