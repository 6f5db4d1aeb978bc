"""Open a recording, audit it, and open the catalog, from a notebook."""

import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from gamerec_platform.build.in_memory import InMemorySteps, titles_of
from gamerec_platform.catalog import database
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import rgb
from gamerec_platform.media.playback import Playback
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.findings import Code, findings_in
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.settings import Settings, load_settings
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.frame_tables.step import convert_tables
from gamerec_platform.steps.stored import KEYFRAME_INDEX, stored_clock
from gamerec_platform.store.home import DEFAULT_HOME, HOME_VARIABLE, Home
from gamerec_platform.store.location import Location
from gamerec_platform.store.storage import Storage

MAX_EXCERPT_BYTES = 8 << 30
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Audit:
    """The tables have the columns of the catalog's tables of the same names."""

    session_id: str
    sync_status: str
    lag_frames: dict[str, int | None]
    """For each of `depth`, `pose` and `input` that is present. Positive is late; None is too little signal."""
    findings: pa.Table = field(repr=False)
    sync_windows: pa.Table = field(repr=False)
    frames: pa.Table | None = field(repr=False)
    """None unless the session is kept, that is, certified or unverified."""
    stream_verdicts: pa.Table = field(repr=False)
    sync_spans: pa.Table = field(repr=False)
    geometry: pa.Table = field(repr=False)


@dataclass(frozen=True)
class Excerpt:
    """A range of a session's frames, as they were delivered."""

    pictures: np.ndarray = field(repr=False)
    """uint8, frames × height × width × 3."""
    depth: np.ndarray | None = field(repr=False)
    """float32 metres, frames × height × width, and NaN where there is none. None without a depth stream."""
    depth_is_metric: bool
    rows: pa.Table = field(repr=False)
    """With the columns of the catalog's `frames`. Those that only an audit can fill are null."""


class _Opened(NamedTuple):
    root: Location
    keyframes: pa.Table
    clock: Clock
    rows: pa.Table
    depth_is_metric: bool


class Recording:
    """One session as it was delivered. `open_recording` and `find_recordings` make these."""

    def __init__(self, found: RecordingInfo, settings: Settings) -> None:
        self._found, self._settings = found, settings
        self.session_id, self.layout, self.source = found.session_id, found.layout, found.source
        self.title = settings.for_session(found.source, found.layout, found.title).title

    def __repr__(self) -> str:
        return f"<Recording {self.session_id!r} of {self.title!r}, in the {self.layout} layout>"

    def audit(self, *, quick: bool = False) -> Audit:
        """What `gamerec audit` does. A fault in the content is a verdict, never an exception."""
        steps = InMemorySteps.of(self._found, self._settings, quick)
        report, tables = steps.report(), steps[AUDIT].tables
        frames = steps["frame_tables"].table("frames") if steps[AUDIT].facts["is_kept"] else None
        lags = {name: report[f"{name}_lag_frames"] for name in AUDITED_STREAMS if report[f"has_{name}"]}
        named = {
            name: tables[name] for name in ("findings", "sync_windows", "stream_verdicts", "sync_spans", "geometry")
        }
        return Audit(self.session_id, report["sync_status"], lags, frames=frames, **named)

    def read(self, start: int, end: int, *, size: tuple[int, int] | None = None) -> Excerpt:
        """The frames from `start` up to `end`, at their own size or at this width and height. Nothing is audited."""
        root, index, clock, rows, is_metric = self._opened
        end, (width, height) = min(end, clock.frames), size or clock.picture_size
        if not 0 <= start < end or min(width, height) < 1:
            raise UsageError(f"read a range of the frames from 0 to {clock.frames}, at a size above 0")
        if (end - start) * width * height * 7 > MAX_EXCERPT_BYTES:
            raise UsageError(
                f"that is more than {MAX_EXCERPT_BYTES >> 30} GiB; read fewer frames, or give a smaller `size`"
            )
        pictures = np.zeros((end - start, height, width, 3), np.uint8)
        with Playback(root, self._found, index, Repair()) as playback:
            missing = set(range(start, end))
            for frame, picture in playback.video.read(start, end):
                pictures[frame - start] = rgb(picture, width, height)
                missing.remove(frame)
            if missing:
                raise StepError(f"{self.source}: frame {min(missing)} cannot be decoded")
            depth = np.full(pictures.shape[:3], np.nan, np.float32) if playback.depth.frames else None
            for frame, metres in playback.distances(range(start, end), (width, height)):
                depth[frame - start] = metres  # type: ignore[index]
        return Excerpt(pictures, depth, is_metric, rows[start:end])

    @cached_property
    def _opened(self) -> "_Opened":
        """Packets are counted and logs are read, and only one picture is decoded."""
        recording, steps = self._found, InMemorySteps.of(self._found, self._settings).undecoded()
        index, root = steps[KEYFRAME_INDEX], steps.storage.locate(recording.root)
        streams, clock, title = steps["streams"], stored_clock(index), steps.record.settings.of_title
        findings = (*recording.findings, *findings_in(streams.table("findings")))
        faults = [finding.message for finding in findings if finding.code == Code.UNREADABLE]
        if faults := faults + index.table("media_files")["fault"].drop_null().to_pylist():
            raise StepError(f"{recording.source}: {faults[0]}")
        rows = convert_tables(recording, clock, streams, pa.table({}), Repair(), title.bindings).table("frames")
        with Footage(root, recording, "video", index.table("keyframes")) as video:
            for _, first in video.read(0, 1):  # Its header gives the size before any turn.
                clock = replace(clock, picture_size=(first.width, first.height))
        is_relative = title.relative_depth or streams.facts["depth_is_relative"]
        is_metric = bool(recording.depth and recording.depth.has_scale and not is_relative)
        return _Opened(root, index.table("keyframes"), clock, rows, is_metric)


def find_recordings(path: PathLike, *, config: PathLike | None = None, layout: str | None = None) -> list[Recording]:
    """Every session under a folder or an s3:// prefix, by id. Files that no layout claims are named in warnings."""
    settings = load_settings(None if config is None else Path(config))
    found = discover([os.fspath(path)], settings, Storage(settings.storage), layout)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    recordings = [Recording(recording, settings) for recording in found.recordings]
    for recording, title in zip(recordings, titles_of(found.recordings, settings), strict=True):
        recording.title = title
    return recordings


def open_recording(path: PathLike, *, config: PathLike | None = None, layout: str | None = None) -> Recording:
    """The one session at `path`: its folder, or one of its files."""
    found = find_recordings(path, config=config, layout=layout)
    if len(found) != 1:
        raise UsageError(f"{path} holds {len(found)} sessions, not one" + "; find_recordings lists them" * bool(found))
    return found[0]


def open_catalog(home: PathLike | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection to a home's catalog. It blocks no rebuild; open another to see one."""
    path = Path(home or os.environ.get(HOME_VARIABLE) or DEFAULT_HOME)
    return database.open_catalog(Home.open(path).catalog)
