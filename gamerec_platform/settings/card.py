"""The user's own text on the dataset card. All of it is plain text; Markdown belongs in a template."""

from pydantic import Field

from gamerec_platform.settings.section import Section, SettingsPath


class OtherDataset(Section):
    """A row of the card's comparison table, in the words of whoever publishes that dataset."""

    name: str
    hours: float | None = Field(None, ge=0)
    titles: int | None = Field(None, ge=0)
    video: str | None = None
    streams: str | None = None
    notes: str | None = None


class CardSettings(Section):
    name: str = Field("Gameplay recordings", min_length=1)
    description: str | None = None
    creator: str | None = None
    url: str | None = Field(None, pattern=r"^https?://[^\s<>]+$")
    tags: tuple[str, ...] = ("gameplay", "world-models", "video")
    licence_id: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9.+-]*$")
    """The Hugging Face Hub's identifier of the licence, such as `cc-by-4.0`."""
    licence: str | None = None
    citation: str | None = None
    comparison: tuple[OtherDataset, ...] = ()
    references: dict[str, SettingsPath] = Field(default_factory=dict)
    """Reference trajectories by name: a TUM or RealEstate10K file, or a folder of them."""
    template: SettingsPath | None = None
    """A Jinja template for README.md. It may extend the built-in `card.md`."""
    fonts: tuple[SettingsPath, ...] = ()
    """Font files for the scripts that the figures' own font lacks, such as Chinese."""

    @property
    def hub_licence(self) -> str:
        return self.licence_id or ("other" if self.licence else "unknown")
