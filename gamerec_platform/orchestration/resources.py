"""What every asset works with."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from gamerec_platform.progress import Progress
from gamerec_platform.settings.operations import StorageSettings
from gamerec_platform.store.home import CONFIG_VARIABLE, DEFAULT_HOME, HOME_VARIABLE, Home
from gamerec_platform.store.storage import S3_ATTEMPTS, once_a_process, with_access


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


def home_from_environment() -> Home:
    config = os.environ.get(CONFIG_VARIABLE)
    return Home.open(os.environ.get(HOME_VARIABLE) or DEFAULT_HOME, Path(config) if config else None, s3_client)


@dg.resource(description="The home that GAMEREC_HOME names, with its store and its settings as they are now.")
def workplace_from_environment() -> Workplace:
    return Workplace(home_from_environment())
