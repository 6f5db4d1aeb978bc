"""`gamerec.toml`. Every setting has a default, and docs/settings.md lists them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)

from gamerec_platform.model.mapping import Mapping
from gamerec_platform.model.toml import Section, SettingsPath, read_toml


def folded(name: str) -> str:
    """The form in which two spellings of one name compare equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def usual_spellings(titles: Iterable[str]) -> dict[str, str]:
    """For each spelling, the one that most sessions of its title have. In a tie, mixed case wins."""
    counts = Counter(titles)
    usual: dict[str, str] = {}
    for title in sorted(counts, key=lambda title: (-counts[title], title.isupper() or title.islower(), title)):
        usual.setdefault(folded(title), unicodedata.normalize("NFC", title))
    return {title: usual[folded(title)] for title in counts}


# Settings that say how recordings are read, labelled and judged.
AXES = ("RFU", "RUB", "lh_z_up", "lh_y_up")


def spell_axes(name: Any) -> Any:
    return next((axes for axes in AXES if axes.lower() == str(name).strip().lower()), name)


Axes = Annotated[Literal["RFU", "RUB", "lh_z_up", "lh_y_up"], BeforeValidator(spell_axes)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: (given,) if isinstance(given, str) else given)]
LAYOUT_NAME = r"[A-Za-z][A-Za-z0-9_-]*"
BUILT_IN_LAYOUTS = ("engine", "segments", "csv", "clip", "obs", "vpt", "owa", "owl", "video")


USUAL_AUDIO_MS = 60.0


class AuditSettings(Section):
    depth_frames: int = Field(1, ge=0)
    pose_frames: int = Field(1, ge=0)
    input_early_ms: float = Field(150, ge=0)
    input_late_frames: int = Field(1, ge=0)
    slip_s: float = Field(5, gt=0)
    audio_ms: float = Field(USUAL_AUDIO_MS, ge=0)

    @model_serializer(mode="wrap")
    def _without_the_usual_audio_ms(self, dumped: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Stored audits are known by a fingerprint of these settings, from before there was this one."""
        return {key: value for key, value in dumped(self).items() if (key, value) != ("audio_ms", USUAL_AUDIO_MS)}


class SampleSettings(Section):
    every_s: float = Field(10, ge=1)
    at_least: int = Field(16, ge=1, le=1000)


def _rectangle(sides: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if not (0 <= sides[0] < sides[2] <= 1 and 0 <= sides[1] < sides[3] <= 1):
        raise ValueError("a rectangle is [left, top, right, bottom], in shares of the picture from 0 to 1")
    return sides


Blanks = tuple[Annotated[tuple[float, float, float, float], AfterValidator(_rectangle)], ...]


class TitleSettings(Section):
    aliases: Names = ()
    axes: Axes | None = None
    units_per_metre: float | None = Field(None, gt=0)
    relative_depth: bool = False
    bindings: dict[str, Names] = {}
    blank: Blanks | None = None  # None leaves a session's rectangles as they are, and an empty list lifts them.


def lies_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


class DeliverySettings(Section):
    """A term that is None is not spoken of, so it neither restricts a session nor lifts a restriction."""

    path: SettingsPath
    title: str | None = None
    supplier: str | None = None
    batch: str | None = None
    licence: str | None = None
    trainable: bool | None = None
    redistributable: bool | None = None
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


_RENAMES, _MAPPINGS = TypeAdapter(dict[str, LayoutSettings]), TypeAdapter(dict[str, Mapping])


def _by_kind(tables: Any) -> Any:
    """A built-in layout's table renames its fields, and any other table is a mapping."""
    if not isinstance(tables, dict):
        return tables
    for name in (name for name in tables if name not in BUILT_IN_LAYOUTS):
        if not re.fullmatch(LAYOUT_NAME, name):
            raise ValueError(f"{name!r} is not a name of letters, digits, '_' and '-'")
        if isinstance(tables[name], dict) and "picture" not in tables[name]:
            raise ValueError(
                f"'{name}' has no `picture`, so it is no mapping, and it is none of {', '.join(BUILT_IN_LAYOUTS)}"
            )
    found: dict[str, Any] = {}
    for adapter, is_built_in in ((_RENAMES, True), (_MAPPINGS, False)):
        found |= adapter.validate_python({k: v for k, v in tables.items() if (k in BUILT_IN_LAYOUTS) == is_built_in})
    return found


class CoopPair(Section):
    sessions: tuple[str, str]
    offset_ms: float = 0
    """How long after the first session's frame 0 the second session's frame 0 was taken."""
    declared_sees_share: float | None = Field(None, ge=0, le=1)
    """The supplier's own share of the frames in which one player sees the other."""

    @model_validator(mode="after")
    def _two_sessions(self) -> Self:
        if self.sessions[0] == self.sessions[1]:
            raise ValueError(f"pairs '{self.sessions[0]}' with itself")
        return self


# Settings of the model and of the measures that are built on the tables.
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


class ClipSettings(Section):
    max_s: float = Field(10, ge=0.5, le=600)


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


class OtherDataset(Section):
    """A row of the card's comparison table, in the words of whoever publishes that dataset."""

    name: str
    hours: float | None = Field(None, ge=0)
    titles: int | None = Field(None, ge=0)
    video: str | None = None
    streams: str | None = None
    has: tuple[Literal["depth", "normals", "pose", "input", "audio", "events", "state"], ...] | None = None
    notes: str | None = None


class CardSettings(Section):
    name: str = Field("Gameplay recordings", min_length=1)
    description: str | None = None
    collection: str | None = None
    """How the play was recorded: by whom, with what, and under which instructions."""
    consent: str | None = None
    """What the players agreed to."""
    intended_uses: str | None = None
    creator: str | None = None
    url: str | None = Field(None, pattern=r"^https?://[^\s<>]+$")
    published: date | None = None
    language: Names = ("en",)
    task_categories: Names = ("image-to-video", "reinforcement-learning")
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


# Settings that say where data lives and where work runs.
QUEUES = {"sessions": "dagster", "embed": "embed"}  # by our name, Celery's


class StorageSettings(Section):
    store: str | None = Field(None, pattern=r"^s3://[^/]+")
    endpoint_url: str | None = None
    region: str | None = None
    requester_pays: bool = False


class ScanSettings(Section):
    stall_s: float = Field(300, gt=0)
    """A decoder that makes no progress for this long is stopped."""


Processor = Literal["auto", "cpu", "cuda"]
Decoder = Literal["auto", "cpu", "nvdec"]


class ComputeSettings(Section):
    device: Processor = "auto"
    """What embeds the samples. It is no part of a session's settings, so a change makes nothing stale."""
    decoder: Decoder = "auto"
    """What decodes large HEVC videos. "auto" takes NVDEC only where that gives the CPU's very evidence."""

    @property
    def for_scans(self) -> Decoder:
        """One who keeps the model off the GPU does not expect a decoder on it."""
        return "cpu" if (self.device, self.decoder) == ("cpu", "auto") else self.decoder

    @property
    def for_queries(self) -> Processor:
        """A few texts need no GPU, and a cluster's main machine may have none."""
        return "cpu" if self.device == "cpu" else "auto"


DEFAULT_RELEASE = "default"


class WatchSettings(Section):
    source: SettingsPath
    release: str = DEFAULT_RELEASE
    layout: str | None = None
    repair: bool = False
    salvage: bool = False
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


UNKNOWN_TITLE = "Unknown title"


class SessionSettings(Section):
    """The settings as they apply to one session. They are stored with it, so any worker does the same work."""

    title: str
    of_title: TitleSettings = TitleSettings()
    delivery: DeliverySettings | None = None
    fields: dict[str, str] = {}
    mapping: Mapping | None = None
    samples: SampleSettings = SampleSettings()
    clips: ClipSettings = ClipSettings()
    audit: AuditSettings = AuditSettings()
    motion: MotionSettings = MotionSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()

    def without_restrictions(self) -> Self:
        """A session's restrictions outlast its settings, so they are stored apart."""
        terms = dict.fromkeys(("trainable", "redistributable", "delete_by"))
        delivery = self.delivery and self.delivery.model_copy(update=terms)
        of_title = self.of_title.model_copy(update={"blank": None})
        return self.model_copy(update={"delivery": delivery, "of_title": of_title})


class Settings(Section):
    titles: dict[str, TitleSettings] = {}
    deliveries: dict[str, DeliverySettings] = {}
    layouts: Annotated[dict[str, LayoutSettings | Mapping], BeforeValidator(_by_kind)] = {}
    coop: tuple[CoopPair, ...] = ()
    audit: AuditSettings = AuditSettings()
    scan: ScanSettings = ScanSettings()
    compute: ComputeSettings = ComputeSettings()
    samples: SampleSettings = SampleSettings()
    clips: ClipSettings = ClipSettings()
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
        return table.fields if isinstance(table := self.layouts.get(layout), LayoutSettings) else {}

    @property
    def mappings(self) -> dict[str, Mapping]:
        return {name: table for name, table in self.layouts.items() if isinstance(table, Mapping)}

    def for_session(
        self, source: str, layout: str, declared_title: str | None, known_delivery: DeliverySettings | None = None
    ) -> SessionSettings:
        """A session that no delivery holds any longer stays with the one that it came in."""
        holders = [delivery for delivery in self.deliveries.values() if lies_in(source, delivery.path)]
        delivery = max(holders, key=lambda holder: len(holder.path), default=known_delivery)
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
            mapping=self.mappings.get(layout),
            samples=self.samples,
            clips=self.clips,
            audit=self.audit,
            motion=self.motion,
            embedding=self.embedding,
        ).without_restrictions()


def load_settings(path: Path | None) -> Settings:
    return read_toml(path, Settings) if path else Settings()
