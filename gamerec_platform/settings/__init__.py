"""`gamerec.toml`. Every setting has a default, and docs/settings.md lists them."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from gamerec_platform.settings.analysis import ContributionSettings, CoverageSettings, EmbeddingSettings, MotionSettings
from gamerec_platform.settings.card import CardSettings
from gamerec_platform.settings.operations import ClusterSettings, ScanSettings, StorageSettings, WatchSettings
from gamerec_platform.settings.recordings import (
    AuditSettings,
    CoopPair,
    DeliverySettings,
    LayoutName,
    LayoutSettings,
    SampleSettings,
    TitleSettings,
)
from gamerec_platform.settings.section import Section, read_toml
from gamerec_platform.settings.titles import folded

UNKNOWN_TITLE = "Unknown title"


class SessionSettings(Section):
    """The settings as they apply to one session. They are stored with it, so any worker does the same work."""

    title: str
    of_title: TitleSettings = TitleSettings()
    delivery: DeliverySettings | None = None
    fields: dict[str, str] = {}
    samples: SampleSettings = SampleSettings()
    audit: AuditSettings = AuditSettings()
    motion: MotionSettings = MotionSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()


class Settings(Section):
    titles: dict[str, TitleSettings] = {}
    deliveries: dict[str, DeliverySettings] = {}
    layouts: dict[LayoutName, LayoutSettings] = {}
    coop: tuple[CoopPair, ...] = ()
    audit: AuditSettings = AuditSettings()
    scan: ScanSettings = ScanSettings()
    samples: SampleSettings = SampleSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    motion: MotionSettings = MotionSettings()
    coverage: CoverageSettings = CoverageSettings()
    contribution: ContributionSettings = ContributionSettings()
    card: CardSettings = CardSettings()
    storage: StorageSettings = StorageSettings()
    watch: tuple[WatchSettings, ...] = ()
    cluster: ClusterSettings | None = None

    @model_validator(mode="after")
    def _one_title_a_name(self) -> Self:
        owners: dict[str, str] = {}
        for title, settings in self.titles.items():
            for name in (title, *settings.aliases):
                if owners.setdefault(folded(name), title) != title:
                    raise ValueError(f"'{name}' names both titles.'{owners[folded(name)]}' and titles.'{title}'")
        return self

    @model_validator(mode="after")
    def _workers_share_a_store(self) -> Self:
        if self.cluster and not self.storage.store:
            raise ValueError("[cluster] needs storage.store, an s3:// prefix that every worker can reach")
        return self

    def renamed_fields(self, layout: str) -> dict[str, str]:
        return next((settings.fields for name, settings in self.layouts.items() if name == layout), {})

    def for_session(self, source: str, layout: str, declared_title: str | None) -> SessionSettings:
        holders = [d for d in self.deliveries.values() if f"{source}/".startswith(f"{d.path}/")]
        delivery = max(holders, key=lambda holder: len(holder.path), default=None)
        title = declared_title or (delivery and delivery.title) or UNKNOWN_TITLE
        for name, settings in self.titles.items():
            if folded(title) in map(folded, (name, *settings.aliases)):
                title = name
                break
        return SessionSettings(
            title=title,
            of_title=self.titles.get(title, TitleSettings()),
            delivery=delivery,
            fields=self.renamed_fields(layout),
            samples=self.samples,
            audit=self.audit,
            motion=self.motion,
            embedding=self.embedding,
        )


def load_settings(path: Path | None) -> Settings:
    return read_toml(path, Settings) if path else Settings()
