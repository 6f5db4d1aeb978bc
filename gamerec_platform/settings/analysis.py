"""Settings of the model and of the measures that are built on the tables."""

from typing import Self

from pydantic import Field, model_validator

from gamerec_platform.settings.section import Section, SettingsPath

SIGLIP = "google/siglip-base-patch16-224"
HUB_PREFIX = "hf-hub:"

TERRAIN_PROMPTS = {
    "forest": "a video game screenshot of a forest with trees and undergrowth",
    "grassland": "a video game screenshot of open grassland, fields and hills",
    "desert": "a video game screenshot of a desert with sand and dry earth",
    "snow": "a video game screenshot of a landscape of snow and ice",
    "mountain": "a video game screenshot of rocky mountains and cliffs",
    "water": "a video game screenshot of a sea, a lake or a river",
    "city": "a video game screenshot of a city street with buildings",
    "interior": "a video game screenshot of a room or a corridor inside a building",
    "cave": "a video game screenshot of an underground cave or tunnel",
}


class EmbeddingSettings(Section):
    model: str = SIGLIP
    """Google's SigLIP, `hf-hub:ORG/REPO` for an open_clip model on the Hub, or an open_clip architecture."""
    pretrained: str | None = None
    """open_clip's tag for the weights of an architecture."""
    revision: str | None = None
    """The commit of an `hf-hub:` model."""
    folder: SettingsPath | None = None
    """A local copy of Google's SigLIP or of an open_clip model, in place of `model`."""

    @model_validator(mode="after")
    def _names_one_set_of_weights(self) -> Self:
        on_hub = self.model.startswith(HUB_PREFIX)
        is_architecture = not on_hub and self.model != SIGLIP
        if self.folder and self.model != SIGLIP:
            raise ValueError("give either folder or model, not both")
        if is_architecture and not self.pretrained:
            raise ValueError(
                f"model '{self.model}' names no weights: add pretrained = TAG for an open_clip architecture, "
                f"write '{HUB_PREFIX}ORG/REPO' for an open_clip model on the Hub, or set folder for a local copy"
            )
        if self.pretrained and not is_architecture:
            raise ValueError("pretrained goes with an open_clip architecture, such as model = 'ViT-B-32'")
        if self.revision and not on_hub:
            raise ValueError(f"revision goes with model = '{HUB_PREFIX}ORG/REPO'")
        return self


class MotionSettings(Section):
    window_s: float = Field(3, gt=0)
    moving_mps: float = Field(0.2, gt=0)
    moving_share: float = Field(0.1, gt=0)
    """Without a known scale, a window moves when its speed is this share of the title's usual speed."""
    rotating_dps: float = Field(15, gt=0)


class CoverageSettings(Section):
    neighbours: int = Field(25, ge=2)
    min_dist: float = Field(0.15, ge=0, le=1)
    seed: int = Field(0, ge=0)
    grid: int = Field(40, ge=2, le=400)
    draws: int = Field(20, ge=1)
    terrain_prompts: dict[str, str] = Field(TERRAIN_PROMPTS, min_length=2)


class ContributionSettings(Section):
    kernel_scale: float = Field(0.10, gt=0)
    draw_size: int = Field(2048, ge=2, le=8192)
    draws: int = Field(2, ge=1)
    baselines: int = Field(2, ge=1)
    """The fewest for a title in one draw. More are taken where they are cheap."""
    seed: int = Field(0, ge=0)
