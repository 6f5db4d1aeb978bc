"""Settings that say how recordings are read, labelled and judged."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gamerec_platform.settings.section import Section, SettingsPath

AXES = ("RFU", "RUB", "lh_z_up", "lh_y_up")


def spell_axes(name: Any) -> Any:
    return next((axes for axes in AXES if axes.lower() == str(name).strip().lower()), name)


Axes = Annotated[Literal["RFU", "RUB", "lh_z_up", "lh_y_up"], BeforeValidator(spell_axes)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: (given,) if isinstance(given, str) else given)]
LayoutName = Literal["engine", "segments", "csv", "clip", "obs", "vpt", "owa"]


class AuditSettings(Section):
    depth_frames: int = Field(1, ge=0)
    pose_frames: int = Field(1, ge=0)
    input_early_ms: float = Field(150, ge=0)
    input_late_frames: int = Field(1, ge=0)
    slip_s: float = Field(5, gt=0)


class SampleSettings(Section):
    every_s: float = Field(10, ge=1)
    at_least: int = Field(16, ge=1, le=1000)


class TitleSettings(Section):
    aliases: Names = ()
    axes: Axes | None = None
    units_per_metre: float | None = Field(None, gt=0)
    relative_depth: bool = False
    bindings: dict[str, Names] = {}


class DeliverySettings(Section):
    path: SettingsPath
    title: str | None = None
    supplier: str | None = None
    batch: str | None = None
    licence: str | None = None
    trainable: bool = True
    delete_by: date | None = None


def _dotted(table: Any, prefix: str = "") -> Any:
    """TOML reads `mouse.dx = …` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _field_name(name: str) -> str:
    if not all(part.strip() and part.isprintable() for part in name.split(".")):
        raise ValueError(f"{name!r} is not the name of a field")
    return name.strip()


class LayoutSettings(Section):
    fields: Annotated[dict[str, Annotated[str, AfterValidator(_field_name)]], BeforeValidator(_dotted)] = {}


class CoopPair(Section):
    sessions: tuple[str, str]
    offset_ms: float = 0
    """How long after the first session's frame 0 the second session's frame 0 was taken."""

    @model_validator(mode="after")
    def _two_sessions(self) -> Self:
        if self.sessions[0] == self.sessions[1]:
            raise ValueError(f"pairs '{self.sessions[0]}' with itself")
        return self
