"""The flags that several commands share, and the home that they name."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token, validators

from gamerec_platform.cli.printing import warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.home import DEFAULT_HOME, FORMAT_VERSION, HOME_VARIABLE, Home


def _require_text(_: object, text: str | None) -> None:
    if text is not None and not (text.strip() and text.isprintable()):
        raise ValueError(f"{text!r} is empty, or is not printable text.")


def _seconds(_: object, tokens: Sequence[Token]) -> float:
    text = tokens[-1].value
    if not re.fullmatch(r"(\d{1,9}:){0,2}(\d{1,9}\.?\d*|\.\d+)", text.strip()):
        raise UsageError(f"{tokens[-1].keyword} takes a time such as 73.3 or 1:13.3, and not {text!r}")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))


TIME = Parameter(converter=_seconds)
TEXT_ONLY = Parameter(validator=_require_text)
POSITIVE = Parameter(validator=validators.Number(gt=0, lt=math.inf))
FLATTENED = Parameter(name="*")  # Each field of the class is a flag of its own.
Name = Annotated[str, TEXT_ONLY]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object a line.")]
Quick = Annotated[bool, Parameter(help="Decode only stretches. That can withhold a session, but never certifies one.")]
NoEmbed = Annotated[bool, Parameter(help="Run no model, so make no embeddings, maps or contributions.")]
Workers = Annotated[int | None, POSITIVE, Parameter(help="Sessions at once. By default it is one a core.")]
OnlyLayout = Annotated[str | None, Parameter(help="Read only this layout. `video` takes each video as a session.")]
OfRelease = Annotated[str | None, TEXT_ONLY, Parameter(help="By default it is the selection's, or else `default`.")]
ConfigFile = Annotated[Path | None, Parameter(help="A settings file.")]


@Parameter(name="*", group="Home")
@dataclass(frozen=True, kw_only=True)
class HomeFlags:
    home: str | None = None
    """Where gamerec keeps what it derives. By default it is GAMEREC_HOME, or else ./gamerec-home."""
    config: Path | None = None
    """A settings file. By default it is HOME/gamerec.toml."""

    @property
    def path(self) -> str:
        return self.home or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME

    def open(self) -> Home:
        """Return the home, which must be there."""
        return up_to_date(Home.open(self.path, self.config, s3_client))

    def for_run(self) -> Home:
        """Return the home, which need not be there yet. Nothing is written."""
        return Home.for_run(self.path, self.config, s3_client)


USUAL_HOME = HomeFlags()


def up_to_date(home: Home) -> Home:
    if home.format_version() == FORMAT_VERSION:
        return home
    from gamerec_platform.home.migrations import migrated  # It loads every step.

    return migrated(home)


def warn_of_absent_watches(home: Home) -> None:
    """An S3 prefix need not exist before its first object does, so this is about folders only."""
    for source in (watch.source for watch in home.settings.watch):
        if not source.startswith("s3://") and not Path(source).exists():
            warn(f"Cannot watch {source}: no such file or folder.")


def s3_client(settings: StorageSettings) -> Any:
    from gamerec_platform.orchestration import resources  # Dagster is imported only once S3 is really needed.

    return resources.s3_client(settings)
