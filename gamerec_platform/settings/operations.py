"""Settings that say where data lives and where work runs."""

from pydantic import Field

from gamerec_platform.settings.section import Section, SettingsPath

QUEUES = {"sessions": "dagster", "embed": "embed"}  # by our name, Celery's


class StorageSettings(Section):
    store: str | None = Field(None, pattern=r"^s3://[^/]+")
    endpoint_url: str | None = None
    region: str | None = None
    requester_pays: bool = False


class ScanSettings(Section):
    stall_s: float = Field(300, gt=0)
    """A decoder that makes no progress for this long is stopped."""


class WatchSettings(Section):
    source: SettingsPath
    release: str = "default"
    repair: bool = False
    embed: bool = True
    settle_s: float = Field(120, ge=0)
    incomplete_after_s: float = Field(86_400, ge=0)
    """A delivery that still lacks declared files after resting this long is audited as it is."""


class ClusterSettings(Section):
    broker_url: str = Field(pattern=r"^rediss?://")
    postgres_url: str = Field(pattern=r"^postgresql(\+\w+)?://")
    sessions_at_once: int = Field(16, ge=1)
    lost_after_s: float = Field(120, ge=1)
    """A step whose worker has been silent for this long is given to another."""
