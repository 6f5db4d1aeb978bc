"""The audit alone: no home, no Dagster, no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from gamerec_platform.media.footage import Footage
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.findings import Code, findings_in
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.settings import SessionSettings, Settings, usual_spellings
from gamerec_platform.steps.audit import audit_session
from gamerec_platform.steps.frame_tables import convert_tables
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.scan.step import scan_in_child
from gamerec_platform.steps.stored import scanned_clock, scanned_evidence
from gamerec_platform.steps.streams import read_streams
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Result
from gamerec_platform.store.storage import Storage


@dataclass(frozen=True)
class Examined:
    recording: RecordingInfo
    settings: SessionSettings
    clock: Clock
    streams: Result
    audit: Result
    scan: Result

    @property
    def picture(self) -> pa.Table:
        return scanned_evidence(self.scan.tables)["picture"]

    def salvaged(self, repair: bool) -> "Examined":
        """As `run --salvage` would judge it, with `--repair` or without."""
        own, is_relative = self.settings, self.settings.of_title.relative_depth
        audit = audit_session(self.recording, self.scan, self.streams, own.audit, repair, True, is_relative)
        return replace(self, audit=audit)

    def report(self) -> dict[str, Any]:
        """The audit columns of `sessions`, and the session's rows of the audit's other tables."""
        recording = self.recording
        return (
            {"session_id": recording.session_id, "title": self.settings.title}
            | {"layout": recording.layout, "source": recording.source}
            | self.audit.tables["audits"].drop_columns(["depth_has_scale", "depth_was_scaled"]).to_pylist()[0]
            | {"has_normals": bool(recording.present("normals")), "size_bytes": recording.size_bytes}
            | recording.model_dump(include={"claimed_sync_status", "production_certified"})
            | {name: self.rows(name) for name in ("stream_verdicts", "sync_spans")}
            | {"geometry": next(iter(self.rows("geometry")), None), "findings": self.rows("findings")}
        )

    def rows(self, table: str) -> list[dict[str, Any]]:
        return self.audit.tables[table].drop_columns("session_id").to_pylist()

    def frames(self) -> pa.Table | None:
        if not self.audit.facts["is_kept"]:
            return None
        flags, bindings = self.audit.tables["flags"], self.settings.of_title.bindings
        return convert_tables(
            self.recording, self.clock, self.streams, flags, Repair(), bindings, picture=self.picture
        ).tables["frames"]


def refuse_as_output(out: Path, root: Location, recording: RecordingInfo) -> None:
    place = out.resolve().as_posix()
    if out.is_dir() or any((root / file.path).uri == place for file in recording.files):
        raise UsageError(f"{out} is a folder or one of a session's own files; name a new file with --out or --report")


def titles_of(recordings: Sequence[RecordingInfo], settings: Settings) -> list[str]:
    titles = [settings.for_session(each.source, each.layout, each.title).title for each in recordings]
    usual = usual_spellings(titles)
    return [usual[title] for title in titles]


def examine(
    recording: RecordingInfo,
    settings: Settings,
    quick: bool = False,
    threads: int = 0,
    on_frames: Callable[[int], None] = lambda _: None,
) -> Examined:
    storage, own = Storage(settings.storage), settings.for_session(recording.source, recording.layout, recording.title)
    scan = scan_in_child(ScanJob(recording, storage, None, quick, threads), settings.scan.stall_s, on_frames)
    return examine_scan(recording, scan, own, storage)


def examine_scan(recording: RecordingInfo, scan: Result, own: SessionSettings, storage: Storage) -> Examined:
    clock = scanned_clock(scan.tables, scan.facts)
    streams = read_streams(storage.locate(recording.root), recording, clock, own)
    audit = audit_session(recording, scan, streams, own.audit, False, False, bool(own.of_title.relative_depth))
    return Examined(recording, own, clock, streams, audit, scan)


class Opened(NamedTuple):
    root: Location
    index: pa.Table  # of its keyframes
    clock: Clock
    rows: pa.Table
    depth_is_metric: bool


def opened(recording: RecordingInfo, settings: Settings) -> Opened:
    """Packets are counted and logs are read, and no picture is decoded."""
    storage, own = Storage(settings.storage), settings.for_session(recording.source, recording.layout, recording.title)
    root, scan = (
        storage.locate(recording.root),
        scan_in_child(ScanJob(recording, storage, takes_evidence=False), settings.scan.stall_s),
    )
    streams = read_streams(root, recording, clock := scanned_clock(scan.tables, scan.facts), own)
    faults = [
        f.message for f in (*recording.findings, *findings_in(streams.tables["findings"])) if f.code == Code.UNREADABLE
    ]
    for fault in (*faults, *scan.tables["media_files"]["fault"].drop_null().to_pylist()):
        raise StepError(f"{recording.source}: {fault}")
    rows = convert_tables(recording, clock, streams, pa.table({}), Repair(), own.of_title.bindings).tables["frames"]
    with Footage(
        root, recording, "video", scan.tables["keyframes"]
    ) as video:  # its header gives the size before any turn
        for _, first in video.read(0, 1):
            clock = replace(clock, picture_size=(first.width, first.height))
    is_relative = own.of_title.relative_depth or streams.facts["depth_is_relative"]
    return Opened(
        root,
        scan.tables["keyframes"],
        clock,
        rows,
        bool(recording.depth and recording.depth.has_scale and not is_relative),
    )
