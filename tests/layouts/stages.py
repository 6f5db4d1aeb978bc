"""Take a folder through the per-session stages, with no home and no Dagster."""

import tomllib
from dataclasses import dataclass, replace

import pyarrow as pa

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.findings import findings_in
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.audit.step import audit_session
from gamerec_platform.steps.frame_tables.step import convert_tables
from gamerec_platform.steps.scan.clock import clock_of
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.scan.media_files import MediaFile
from gamerec_platform.steps.scan.media_pass import scan_media
from gamerec_platform.steps.stored import stored_clock
from gamerec_platform.steps.streams.step import read_streams
from gamerec_platform.store.storage import Storage


@dataclass(frozen=True)
class Converted:
    recording: RecordingInfo
    tables: dict
    facts: dict
    findings: list
    status: str | None = None

    def __getitem__(self, column):
        return self.tables["frames"][column].to_pylist()

    @property
    def faults(self):
        """The codes of the warnings and errors."""
        return sorted({finding.code for finding in self.findings if finding.severity != "info"})

    def message(self, code):
        (finding,) = (finding for finding in self.findings if finding.code == code)
        return finding.message


def found(*folders, toml=""):
    return discover(map(str, folders), Settings.model_validate(tomllib.loads(toml)), Storage())


def converted(folder, toml="", shifts=None, session_id=None):
    """The video's packets are counted, and no picture is decoded."""
    recording, root, settings = _chosen(folder, toml, session_id)
    videos = [MediaFile(file, recording, root, lambda: None) for file in recording.present("video")]
    for video in videos:
        video.count()
    clock = replace(clock_of(videos), picture_size=(videos[0].width, videos[0].height) if videos else (0, 0))
    streams = read_streams(root, recording, clock, settings)
    tables = convert_tables(
        recording, clock, streams, pa.table({}), Repair(shifts=shifts or {}), settings.of_title.bindings
    )
    findings = [*recording.findings, *findings_in(streams.tables["findings"]), *findings_in(tables.tables["findings"])]
    return Converted(recording, _unpacked(tables), {**streams.facts, **tables.facts}, findings)


def audited(folder, toml="", session_id=None):
    recording, root, settings = _chosen(folder, toml, session_id)
    scan = scan_media(ScanJob(recording, Storage(), threads=1))
    clock = stored_clock(scan)
    streams = read_streams(root, recording, clock, settings)
    audit = audit_session(recording, scan, streams, settings.audit, repair=False)
    tables, findings = dict(audit.tables), findings_in(audit.tables["findings"])
    if audit.facts["is_kept"]:
        tables |= _unpacked(
            convert_tables(recording, clock, streams, tables["flags"], Repair(), settings.of_title.bindings)
        )
    return Converted(recording, tables, dict(streams.facts), findings, audit.facts["sync_status"])


def _unpacked(result):
    return {name: result.table(name) for name in result.tables}


def _chosen(folder, toml, session_id):
    (recording,) = (r for r in found(folder, toml=toml).recordings if session_id in (None, r.session_id))
    settings = Settings.model_validate(tomllib.loads(toml))
    own = settings.for_session(recording.source, recording.layout, recording.title)
    return recording, Storage().locate(recording.root), own
