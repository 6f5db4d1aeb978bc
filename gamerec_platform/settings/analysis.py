"""Settings of the model and of the measures that are built on the tables."""

from pydantic import Field

from gamerec_platform.settings.section import Section


class EmbeddingSettings(Section):
    model: str = "google/siglip-base-patch16-224"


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


class ContributionSettings(Section):
    kernel_scale: float = Field(0.10, gt=0)
    draw_size: int = Field(2048, ge=2, le=8192)
    draws: int = Field(2, ge=1)
    baselines: int = Field(2, ge=1)
    seed: int = Field(0, ge=0)
