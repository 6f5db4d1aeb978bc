"""`gamerec worker`"""

import os
import socket
from argparse import Namespace

from gamerec_platform.cli.homes import home_path, s3_client
from gamerec_platform.errors import UsageError
from gamerec_platform.orchestration.instance import environment_of, load_cluster
from gamerec_platform.pipeline.cores import available_cores
from gamerec_platform.settings.operations import QUEUES
from gamerec_platform.store.home import Home


def execute(call: Namespace) -> int:
    home = Home.for_run(home_path(call), call.config, s3_client)
    if home.settings.cluster is None:
        raise UsageError("a worker needs settings with a [cluster] table; name them with --config")
    cluster, queues = load_cluster(), [call.queue] if call.queue else list(QUEUES)
    os.environ.update(environment_of(home.establish()))
    # Each process that embeds holds its own copy of the model, and one batch already fills the machine.
    processes = call.workers or (1 if "embed" in queues else available_cores())
    return cluster.serve(home.settings.cluster, queues, processes, f"gamerec-{os.getpid()}@{socket.gethostname()}")
