"""The steps that every session goes through. Fingerprints, the plan, the assets and the catalog follow from these."""

import importlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output, Result
from gamerec_platform.store.records import SessionRecord

# Each module declares one `STEP`, after those that it needs. They are named and not imported, because the decoder's
# process lives in this package too, and must start small.
MODULES = [
    "gamerec_platform.steps.scan.step",
    "gamerec_platform.steps.streams",
    "gamerec_platform.steps.audit",
    "gamerec_platform.steps.frame_tables",
    "gamerec_platform.steps.motion",
    "gamerec_platform.steps.clips",
    "gamerec_platform.steps.frame_samples",
    "gamerec_platform.steps.embedding",
]
AUDIT = "sync_audit"


@dataclass(frozen=True)
class Effort:
    """How a step may use the machine, and whom it tells of its progress. None of this changes a result."""

    decoder_threads: int = 0
    on_frames: Callable[[int], None] = lambda _: None
    on_images: Callable[[int, int], None] = lambda *_: None


@dataclass(frozen=True)
class Inputs:
    """What a step works from. `inputs[name]` is an output that it needs."""

    home: Home
    record: SessionRecord
    output: Callable[[str], Output]
    wanted: Collection[str] = ()  # those of the step's own outputs that are to be made
    effort: Effort = Effort()

    def __getitem__(self, name: str) -> Output:
        return self.output(name)

    @property
    def recording(self) -> RecordingInfo:
        return self.record.recording

    @property
    def settings(self) -> SessionSettings:
        return self.record.settings

    @property
    def root(self) -> Location:
        return self.home.storage.locate(self.recording.root)

    @property
    def verdict(self) -> dict[str, Any]:
        return self.output(AUDIT).facts


@dataclass(frozen=True)
class Product:
    """One output. Raise its version when the same inputs would now give another result."""

    name: str
    version: int
    settings: Callable[[Inputs], object]  # all that it depends on besides what its step needs


@dataclass(frozen=True, kw_only=True)
class Step(Product):
    """A step that needs the audit depends on what the audit found, and names that in `settings`.

    So a new tolerance that changes no verdict redoes nothing after it.
    """

    description: str
    run: Callable[[Inputs], Result]
    needs: tuple[str, ...] = ()
    writes: Mapping[str, pa.Schema] = field(default_factory=dict)  # the tables that the catalog gets
    sides: tuple[Product, ...] = ()  # what the same work gives, with a lifetime of its own
    takes: Literal["all", "kept", "trainable"] = "all"  # any other session gets an empty output
    reads_source: bool = False  # so an older output stays in use for as long as the source is gone
    uses_model: bool = False  # so --no-embed leaves it out, and it waits its turn for the model
    previews: Callable[[Output], Mapping[str, pa.Table | pa.ChunkedArray]] = lambda _: {}  # rows or images, for the UI

    @property
    def products(self) -> tuple[Product, ...]:
        return (self, *self.sides)


def session_steps() -> dict[str, Step]:
    steps = (importlib.import_module(module).STEP for module in MODULES)
    return {step.name: step for step in steps}


def step_of(output: str) -> Step:
    return next(step for step in session_steps().values() if any(each.name == output for each in step.products))


def output_names() -> list[str]:
    return [product.name for step in session_steps().values() for product in step.products]
