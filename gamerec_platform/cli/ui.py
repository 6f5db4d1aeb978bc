"""`gamerec ui`"""

import os
import signal
import sys
from argparse import Namespace

from gamerec_platform.cli.homes import home_path, open_home, s3_client
from gamerec_platform.cli.printing import warn
from gamerec_platform.orchestration.instance import dagster_home, environment_of, open_instance
from gamerec_platform.orchestration.launcher import run_history
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.orchestration.runs import fail_abandoned_runs
from gamerec_platform.store.home import Home


def execute(call: Namespace) -> int:
    """This process becomes Dagster's web server and daemon."""
    home = Home.for_run(home_path(call), call.config, s3_client)
    # With sources to watch, the sensor fills a new home. Without, a missing home is a mistake.
    home = home.establish() if home.settings.watch else open_home(call)
    with run_history(), open_instance(home) as instance:
        register_partitions(instance, home)
        fail_abandoned_runs(instance, None)
    warn(f"Dagster's UI will be at http://{call.host}:{call.port}. Ctrl-C stops it.")
    code = ["--module-name", "gamerec_platform.definitions", "--working-directory", str(home.path)]
    address = ["--host", call.host, "--port", str(call.port), "--log-level", "warning"]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it, and Dagster would then ignore SIGTERM
    os.chdir(home.path)  # Dagster reads a dagster.yaml and a .env from its working folder
    python = [sys.executable, "-P", "-W", "ignore:Function `dev_command`"]  # its successor is a separate install
    with dagster_home(home) as folder:
        variables = {"DAGSTER_HOME": str(folder)} | environment_of(home)
        os.execve(sys.executable, [*python, "-m", "dagster", "dev", *code, *address], os.environ | variables)
