"""The audit alone: no home, no Dagster, no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gamerec_platform.audit import audit_session
from gamerec_platform.scan.job import ScanJob
from gamerec_platform.scan.supervisor import scan_in_child
from gamerec_platform.scanned import scanned_clock
from gamerec_platform.session import Clock, Recording
from gamerec_platform.settings import SessionSettings, Settings
from gamerec_platform.settings.titles import usual_spellings
from gamerec_platform.store.outputs import Result
from gamerec_platform.store.storage import Storage
from gamerec_platform.streams import read_streams
from gamerec_platform.tables import convert_tables


@dataclass(frozen=True)
class Examined:
    recording: Recording
    settings: SessionSettings
    clock: Clock
    streams: Result
    audit: Result

    def report(self) -> dict[str, Any]:
        """The audit columns of `sessions`, and `findings` as a list."""
        recording = self.recording
        return (
            {"session_id": recording.session_id, "title": self.settings.title}
            | {"layout": recording.layout, "source": recording.source}
            | self.audit.tables["audits"].drop_columns("depth_has_scale").to_pylist()[0]
            | {"has_normals": bool(recording.present("normals")), "size_bytes": recording.size_bytes}
            | recording.model_dump(include={"claimed_sync_status", "production_certified"})
            | {"findings": self.audit.tables["findings"].drop_columns("session_id").to_pylist()}
        )

    def frames(self) -> pa.Table | None:
        if not self.audit.facts["is_kept"]:
            return None
        flags, bindings = self.audit.tables["flags"], self.settings.of_title.bindings
        return convert_tables(self.recording, self.clock, self.streams, flags, {}, bindings).tables["frames"]


def titles_of(recordings: Sequence[Recording], settings: Settings) -> list[str]:
    titles = [settings.for_session(each.source, each.layout, each.title).title for each in recordings]
    usual = usual_spellings(titles)
    return [usual[title] for title in titles]


def examine(
    recording: Recording,
    settings: Settings,
    quick: bool = False,
    threads: int = 0,
    on_frames: Callable[[int], None] = lambda _: None,
) -> Examined:
    storage, own = Storage(settings.storage), settings.for_session(recording.source, recording.layout, recording.title)
    scan = scan_in_child(ScanJob(recording, storage, None, quick, threads), settings.scan.stall_s, on_frames)
    clock = scanned_clock(scan.tables, scan.facts)
    streams = read_streams(storage.locate(recording.root), recording, clock, own)
    return Examined(recording, own, clock, streams, audit_session(recording, scan, streams, own.audit, repair=False))


def audit_recording(
    recording: Recording,
    settings: Settings,
    quick: bool = False,
    threads: int = 0,
    on_frames: Callable[[int], None] = lambda _: None,
) -> dict[str, Any]:
    return examine(recording, settings, quick, threads, on_frames).report()
