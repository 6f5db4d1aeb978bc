"""All that decides the content of an export, before any picture is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from gamerec_platform.export import VERSION
from gamerec_platform.export.options import ExportOptions
from gamerec_platform.session import Frozen, Recording
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output, fingerprint


@dataclass(frozen=True)
class Source:
    """A kept session's files, and what the store holds about them."""

    recording: Recording
    root: Location
    scan: Output
    index: Output
    audit: Output
    tables: Output
    is_trainable: bool
    is_frozen: bool = False


class Lens(Frozen):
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
    has_input: bool
    has_pose: bool
    pose_is_metric: bool | None
    intrinsics: Lens | None
    depth: DepthConstants | None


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


@dataclass(frozen=True)
class Plan:
    release: str
    options: ExportOptions
    size: tuple[int, int]
    sessions: tuple[PlannedSession, ...]  # split by split
    left_out: Mapping[str, int]  # sessions, by reason
    notes: tuple[str, ...]
    scrub: Callable[[str], str]  # for the names of actions and keys, which are the supplier's text

    @property
    def fingerprint(self) -> str:
        sessions = [(each.description, each.source.tables.path, each.source.audit.path) for each in self.sessions]
        return fingerprint(VERSION, self.release, self.options, self.size, sessions)
