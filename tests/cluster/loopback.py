"""PostgreSQL, Redis and SeaweedFS on loopback, and the machines that use them, each in a folder of its own."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import boto3

from tests import servers
from tests.commands import EXECUTABLE

BUCKET = "derived"


@dataclass
class Cluster:
    folder: Path
    postgres_url: str
    broker_url: str
    endpoint: str
    stack: ExitStack

    def home(self, name, more=""):
        (folder := self.folder / name).mkdir(exist_ok=True)
        (folder / "gamerec.toml").write_text(
            f'[storage]\nstore = "s3://{BUCKET}/store"\nendpoint_url = "{self.endpoint}"\n[cluster]\n'
            f'broker_url = "{self.broker_url}"\npostgres_url = "{self.postgres_url}"\nlost_after_s = 20\n{more}'
        )
        return folder

    def machine(self, name, *command, more="", core=None):
        """Start a command, which logs to NAME.log and ends with the cluster at the latest."""
        folder, pinned = self.home(name, more), () if core is None else ("taskset", "--cpu-list", core)
        call = [*pinned, EXECUTABLE, *command, "--home", folder]
        return self.stack.enter_context(servers.started(call, self.folder / f"{name}.log", cwd=folder))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


@contextmanager
def loopback_cluster(folder):
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, servers.CREDENTIALS))
        postgres_url = stack.enter_context(servers.postgres(folder / "postgres.log"))
        broker_url = stack.enter_context(servers.redis(folder / "redis.log"))
        endpoint = stack.enter_context(servers.seaweedfs(folder / "seaweedfs.log"))
        boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=BUCKET)
        yield Cluster(folder, postgres_url, broker_url, endpoint, stack)
