"""The home that a call names."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from gamerec_platform.cli.printing import warn
from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.home import DEFAULT_HOME, FORMAT_VERSION, HOME_VARIABLE, Home


def home_path(call: Namespace) -> str:
    return call.home or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME


def open_home(call: Namespace) -> Home:
    return _up_to_date(Home.open(home_path(call), call.config, s3_client))


def established(home: Home) -> Home:
    return _up_to_date(home.establish())


def warn_of_absent_watches(home: Home) -> None:
    """Of folders only: an S3 prefix need not exist before its first object does."""
    for source in (watch.source for watch in home.settings.watch):
        if not source.startswith("s3://") and not Path(source).exists():
            warn(f"Cannot watch {source}: no such file or folder.")


def _up_to_date(home: Home) -> Home:
    if home.format_version() == FORMAT_VERSION:
        return home
    from gamerec_platform.pipeline.migrations import migrated  # it loads every step

    return migrated(home)


def s3_client(settings: StorageSettings) -> Any:
    """Dagster is imported only once S3 is really needed."""
    from gamerec_platform.orchestration import resources

    return resources.s3_client(settings)
