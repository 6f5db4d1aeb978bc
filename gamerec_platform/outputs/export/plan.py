"""All that decides the content of an export before any picture is read, and that its sources still hold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import NamedTuple

import pyarrow as pa

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.labels import BY_RULE
from gamerec_platform.model.recording import MEDIA_STREAMS, Frozen, RecordingInfo, SourceFile
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.options import VERSION, ExportOptions
from gamerec_platform.outputs.gate import Clearance
from gamerec_platform.store.location import Entry, Location
from gamerec_platform.store.outputs import Output, fingerprint
from gamerec_platform.store.source_reader import SourceReader

NOT_SELECTED = "with no clip in the selection"


@dataclass(frozen=True)
class Source:
    """A kept session's files, and what the store holds about them."""

    recording: RecordingInfo
    root: Location
    index: Output
    audit: Output
    tables: Output
    clearance: Clearance
    motion: Output | None = None
    is_frozen: bool = False
    captions: Sequence["Picked"] = ()  # The selection's clips, or else all of the session's.
    picked: Sequence["Picked"] | None = None  # None takes the whole session
    copied_s: Sequence[tuple[float, float]] = ()  # The spans that another session of the export shows too.


class Picked(NamedTuple):
    start_frame: int
    end_frame: int
    caption: str
    source: str = BY_RULE  # Who or what wrote the caption.

    def id_in(self, session: "Description") -> str:
        return f"{session.session_id}@{self.start_frame}"


class ExportedLens(Frozen):
    """In pixels of the exported picture."""

    fx: float
    fy: float
    cx: float
    cy: float


class DepthConstants(Frozen):
    k: float
    top_code: int
    max_valid_code: int
    far_m: float
    is_metric: bool


class Description(Frozen):
    """What every clip of a session says about it. In an anonymous export the names are stand-ins."""

    session_id: str
    title: str
    split: str
    sync_status: str
    source_fps: float
    shift_frames: dict[str, int]
    lag_frames: dict[str, int | None] = {}  # of each stream that is there, after any shift; None where unmeasured
    timing_frames: dict[str, int] = {}  # The measured lag by which the export shifted each stream.
    deg_per_count: tuple[float | None, float | None] = (None, None)
    named_actions: tuple[str, ...] = ()  # Those of the shared vocabulary that its game is known to have.
    streams: tuple[str, ...] = ()  # Those of `--streams` that it has.
    normals_axes: str | None = None  # What their colours mean; None without normals, or where that is not confirmed.
    has_input: bool
    has_pose: bool
    pose_is_metric: bool | None
    intrinsics: ExportedLens | None
    depth: DepthConstants | None
    picture_box: Box | None = None  # None where the picture fills the export exactly.


@dataclass(frozen=True)
class PlannedSession:
    number: int  # names its files, so that no id becomes a path
    source: Source
    description: Description


@dataclass(frozen=True)
class Clip:
    first_frame: int
    end_frame: int  # the picture that its last row leads to
    rows: pa.Table
    captions: Sequence[Picked]  # Those that it overlaps.
    picked: Picked | None = None  # The selected clip that it is a piece of.

    @property
    def caption(self) -> str:
        return caption_of(self.captions, self.first_frame, self.end_frame)


def caption_of(captions: Sequence[Picked], first_frame: int, end_frame: int) -> str:
    """Return the one that overlaps these frames most, or nothing."""
    overlaps = {min(each.end_frame, end_frame) - max(each.start_frame, first_frame): each for each in captions}
    return overlaps[max(overlaps)].caption if max(overlaps, default=0) > 0 else ""


@dataclass(frozen=True)
class Plan:
    release: str
    options: ExportOptions
    size: tuple[int, int]
    sessions: tuple[PlannedSession, ...]  # split by split
    left_out: Mapping[str, Sequence[str]]  # The ids by reason. Only their number may go into the export.
    notes: tuple[str, ...]
    split_scheme: str  # An anonymous export's options no longer give it.
    scrub: Callable[[str], str]  # for the names of actions and keys, which are the supplier's text

    @property
    def left_out_counts(self) -> dict[str, int]:
        return {reason: len(names) for reason, names in self.left_out.items()}

    @property
    def fingerprint(self) -> str:
        sources = [each.source for each in self.sessions]
        made_from = [
            (s.tables.path, s.audit.path, s.motion and s.motion.path, s.captions, s.clearance.blanks, s.copied_s)
            for s in sources
        ]
        descriptions = [each.description for each in self.sessions]
        decisions = [each.clearance.decisions for each in sources]
        return fingerprint(VERSION, self.release, asdict(self.options), self.size, descriptions, made_from, decisions)


@contextmanager
def unchanged(source: Source, streams: Sequence[str]) -> Iterator[None]:
    """Checks before the block and after it. A frozen release pins its tables, so its logs are free to change."""
    decoded = MEDIA_STREAMS if streams else ("video", "depth")
    files = [f for f in source.recording.files if f.is_present and (f.stream in decoded or not source.is_frozen)]
    before = [(source.root / file.path).stat() for file in files]
    for file, entry in zip(files, before, strict=True):
        if not _is_as_audited(source, file, entry):
            remedy = "restore it" if source.is_frozen else "restore it, or audit the session again with `gamerec run`"
            raise StepError(f"{file.path} {'has changed' if entry else 'is gone'} since the audit; {remedy}")
    yield
    for file, entry in zip(files, before, strict=True):
        if (source.root / file.path).stat() != entry:
            raise StepError(f"{file.path} changed during the export")


def _is_as_audited(source: Source, file: SourceFile, entry: Entry | None) -> bool:
    if entry is None or entry.size != file.size_bytes:
        return False
    if entry.version == file.version:
        return True
    hashes = {row["path"]: row["sha256"] for row in source.audit.table("files").to_pylist()}
    return SourceReader(source.root / file.path, entry.size).sha256() == hashes[file.path]  # it may be only touched
