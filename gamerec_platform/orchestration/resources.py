"""What every asset works with: the home, and the rules for retrying."""

import errno
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.migrations import migrated
from gamerec_platform.model.errors import explain
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.home import CONFIG_VARIABLE, DEFAULT_HOME, HOME_VARIABLE, Home
from gamerec_platform.store.storage import S3_ATTEMPTS, once_a_process, with_access

PASSING = (errno.EIO, errno.ETIMEDOUT, errno.ECONNRESET)  # a network's or a disk's, which a retry may outlast


@once_a_process
def s3_client(settings: StorageSettings) -> Any:
    from dagster_aws.s3 import S3Resource  # slow to import, and most homes never need it

    resource = S3Resource(endpoint_url=settings.endpoint_url, region_name=settings.region, max_attempts=S3_ATTEMPTS)
    return with_access(resource.get_client(), settings)


@dataclass(frozen=True)
class Workplace:
    home: Home
    decoder_threads: int = 0
    progress: Progress = field(default_factory=Progress)
    known: Snapshot | None = None  # a command has just taken it, and a large home takes seconds to read
    processes: Executor | None = None  # A command lends these to its batches. Any other run has a process of its own.

    def snapshot(self, release: str | None = None, against: str | None = None) -> Snapshot:
        """Return the home as it is, or as this release pins it if it is frozen."""
        return self.known or (Snapshot.of(self.home, release, against) if release else Snapshot.live(self.home))


class HomeResource(dg.ConfigurableResource):
    """A gamerec home with its settings as they are now. By default it is the one that GAMEREC_HOME names."""

    home: str | None = None
    config: str | None = None

    def open(self) -> Home:
        path = self.home or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME
        config = self.config or (None if self.home else os.environ.get(CONFIG_VARIABLE))
        return migrated(Home.open(path, Path(config) if config else None, s3_client))

    def create_resource(self, context: dg.InitResourceContext) -> Workplace:
        return Workplace(self.open())


def stop_if_terminated(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> None:
    """Dagster retries a step that is interrupted, even by a person, and then goes on with the run."""
    run = context.instance.get_run_by_id(context.run.run_id)
    if run and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED):
        raise dg.Failure("The run was terminated.", allow_retries=False)


@contextmanager
def retried_if_passing(on_error: Callable[[Exception], None] = lambda _: None) -> Iterator[None]:
    """Any other error would only come again, perhaps after hours of decoding."""
    try:
        yield
    except Exception as error:
        on_error(error)
        if isinstance(error, OSError) and error.errno in PASSING:
            raise
        raise dg.Failure(explain(error), allow_retries=False) from error
