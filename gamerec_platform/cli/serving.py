"""The commands that keep running: `ui` and `worker`."""

import fcntl
import os
import signal
import socket
import sys
from argparse import Namespace

from gamerec_platform.cli.homes import established, home_path, open_home, s3_client, warn_of_absent_watches
from gamerec_platform.cli.printing import warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import QUEUES
from gamerec_platform.orchestration.instance import dagster_home, environment_of, load_cluster, open_instance
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.orchestration.runner import run_history
from gamerec_platform.orchestration.runs import fail_abandoned_runs
from gamerec_platform.pipeline.cores import available_cores
from gamerec_platform.store.home import Home, is_home

HOW_TO_BEGIN = """{home} is not a gamerec home yet. To begin, do one of these:
  gamerec demo && gamerec ui --home gamerec-demo       to look around
  gamerec run RECORDINGS && gamerec ui                 with your own files, and the same --home for both
or have the UI fill the home as files arrive. For that, create {home}/gamerec.toml with these two lines:
  [[watch]]
  source = "/full/path/to/recordings"
"""


def ui_command(call: Namespace) -> int:
    """This process becomes Dagster's web server and daemon."""
    home = Home.for_run(home_path(call), call.config, s3_client)
    if not home.settings.watch and not is_home(home.path):
        raise UsageError(HOW_TO_BEGIN.format(home=home.path).rstrip())
    home = established(home) if home.settings.watch else open_home(call)
    _claim(home, f"http://{call.host}:{call.port}")
    with run_history(), open_instance(home) as instance:
        register_partitions(instance, home)
        fail_abandoned_runs(instance, None)
    warn_of_absent_watches(home)
    warn(f"Dagster's UI will be at http://{call.host}:{call.port}. Ctrl-C stops it.")
    code = ["--module-name", "gamerec_platform.definitions", "--working-directory", str(home.path)]
    address = ["--host", call.host, "--port", str(call.port), "--log-level", "warning"]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it, and Dagster would then ignore SIGTERM
    os.chdir(home.path)  # Dagster reads a dagster.yaml and a .env from its working folder
    python = [sys.executable, "-P", "-W", "ignore:Function `dev_command`"]  # its successor is a separate install
    with dagster_home(home) as folder:
        variables = {"DAGSTER_HOME": str(folder)} | environment_of(home)
        os.execve(sys.executable, [*python, "-m", "dagster", "dev", *code, *address], os.environ | variables)


def _claim(home: Home, address: str) -> None:
    """Two daemons would launch each run twice. The lock passes to the process that this one becomes."""
    (path := home.path / "locks" / "ui.lock").parent.mkdir(exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another `gamerec ui` is serving this home, at {path.read_text()}") from None
    os.set_inheritable(descriptor, True)
    path.write_text(address)


def worker_command(call: Namespace) -> int:
    home = Home.for_run(home_path(call), call.config, s3_client)
    if home.settings.cluster is None:
        raise UsageError("a worker needs settings with a [cluster] table; name them with --config")
    cluster, queues = load_cluster(), [call.queue] if call.queue else list(QUEUES)
    os.environ.update(environment_of(home.establish()))
    # Each process that embeds holds its own copy of the model, and one batch already fills the machine.
    processes = call.workers or (1 if "embed" in queues else available_cores())
    return cluster.serve(home.settings.cluster, queues, processes, f"gamerec-{os.getpid()}@{socket.gethostname()}")
