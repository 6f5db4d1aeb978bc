"""What a step declares, and what it is given to work from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import pyarrow as pa

from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import SessionSettings, Settings
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output, Readable, Result
from gamerec_platform.store.records import SessionRecord
from gamerec_platform.store.storage import Storage

AUDIT, CLIPS, EMBEDDINGS, CHAT_PLACES = "sync_audit", "session_clips", "embeddings", "chat_places"


@dataclass(frozen=True)
class Effort:
    """How a step may use the machine, and whom it tells of its progress. None of this changes a result."""

    decoder_threads: int = 0
    on_frames: Callable[[int], None] = lambda _: None
    on_images: Callable[[int, int], None] = lambda *_: None
    on_note: Callable[[str], None] = lambda _: None


USUAL_EFFORT = Effort()


@dataclass(frozen=True)
class Inputs:
    """What a session's step works from. `inputs[name]` is an output that it needs."""

    record: SessionRecord
    storage: Storage
    machine: Settings  # Only for what changes no result, such as the device. The rest is in `settings`.
    output: Callable[[str], Readable]
    wanted: Collection[str] = ()  # Those of the step's own outputs that are to be made.
    effort: Effort = USUAL_EFFORT

    def __getitem__(self, name: str) -> Readable:
        return self.output(name)

    @property
    def recording(self) -> RecordingInfo:
        return self.record.recording

    @property
    def settings(self) -> SessionSettings:
        return self.record.settings

    @property
    def root(self) -> Location:
        return self.storage.locate(self.recording.root)

    @property
    def verdict(self) -> Mapping[str, Any]:
        return self.output(AUDIT).facts


@dataclass(frozen=True)
class Member:
    """A finished session, with its outputs by name. A step that was never done for it has none."""

    record: SessionRecord
    outputs: Mapping[str, Output]

    def has(self, name: str) -> bool:
        """Return whether this output is there, and was not skipped."""
        return name in self.outputs and bool(self.outputs[name].rows)


@dataclass(frozen=True)
class ReleaseInputs:
    """What a step across sessions works from. It gets only the sessions that have all the outputs that it needs."""

    settings: Settings
    machine: Settings
    release: str | None  # None for a step of the whole home.
    against: str | None
    members: Sequence[Member]
    others: Sequence[Member]  # The members of `against`.
    needed: Mapping[str, Output]  # The outputs of the other steps across sessions that it needs.
    earlier: Callable[[], Iterable[Output]]  # Its own finished outputs for this release, from other inputs.
    storage: Storage
    start_from: Output | None = None  # See `Step.shortcut`.


Given = TypeVar("Given")  # `Inputs` for a session's step, and `ReleaseInputs` for any other.
Previews = Mapping[str, pa.Table | pa.ChunkedArray]  # Rows or images, for Dagster's UI.
Scope = Literal["session", "home", "release", "pair"]


@dataclass(frozen=True)
class Product(Generic[Given]):
    """One output. Raise its version when the same inputs would now give another result."""

    name: str
    version: int
    settings: Callable[[Given], object]  # Returns all that it depends on, besides the outputs that its step needs.


@dataclass(frozen=True, kw_only=True)
class Step(Product[Given]):
    """A step is done once for each session, release or pair of releases, or once for the home.

    Two kinds name in `settings` what they take from an output that they need, and are redone only when that changes:
    a step that needs the audit, and a step of the whole home that needs something of its sessions.
    """

    description: str
    run: Callable[[Given], Result]
    scope: Scope = "session"
    needs: tuple[str, ...] = ()
    writes: Mapping[str, pa.Schema] = field(default_factory=dict)  # The tables that the catalog gets.
    uses_model: bool = False  # --no-embed leaves it out, and it waits its turn for the model.
    previews: Callable[[Output], Previews] = lambda _: {}

    # Only for a session's step:
    sides: tuple[Product[Given], ...] = ()  # The same work gives these too, and each has a lifetime of its own.
    takes: Literal["all", "kept", "trainable"] = "all"  # Any other session gets an empty output.
    reads_source: bool = False  # An older output then stays in use for as long as the source is gone.

    # Only for a step across sessions:
    applies: Callable[[Given], bool] = lambda _: True  # Where this is false, there is nothing to do.
    is_routine: bool = True  # If not, no run does it. It waits until a release's pictures are to be shown to others.
    gone_sources: Callable[[Given], Sequence[str]] = lambda _: ()
    """Returns the sessions whose files it would read and cannot. What it makes then counts only until they are back."""
    shortcut: Callable[[Given], Output | None] | None = None
    """Returns an earlier output from which a quicker, rougher result can be made. `gamerec card` takes no shortcut."""

    @property
    def products(self) -> tuple[Product[Given], ...]:
        return (self, *self.sides)

    @property
    def follows_audit(self) -> bool:
        return self.takes != "all" or AUDIT in self.needs

    def results(self, inputs: Given) -> dict[str, Result]:
        """Run the step, and return its own result and those of its sides, by name."""
        result = self.run(inputs)
        return {self.name: result, **result.sides}
