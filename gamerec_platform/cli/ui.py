"""`gamerec ui`"""

import os
import sys
from argparse import Namespace

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import warn
from gamerec_platform.orchestration.instance import dagster_home, open_instance
from gamerec_platform.orchestration.partitions import register_partitions
from gamerec_platform.store.home import CONFIG_VARIABLE, HOME_VARIABLE


def execute(call: Namespace) -> int:
    """This process becomes Dagster's web server and daemon."""
    home = open_home(call)
    with open_instance(home) as instance:
        register_partitions(instance, home)
    variables = {
        "DAGSTER_HOME": str(dagster_home(home)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        HOME_VARIABLE: str(home.path),
        CONFIG_VARIABLE: str(call.config.resolve()) if call.config else "",
    }
    warn(f"Dagster's UI will be at http://{call.host}:{call.port}. Ctrl-C stops it.")
    server = [
        "-m",
        "dagster",
        "dev",
        "--module-name",
        "gamerec_platform.definitions",
        "--working-directory",
        str(home.path),
    ]
    address = ["--host", call.host, "--port", str(call.port), "--log-level", "warning"]
    os.execve(sys.executable, [sys.executable, "-P", *server, *address], os.environ | variables)
