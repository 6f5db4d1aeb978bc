"""The audit alone: no home, no Dagster, no model."""

from collections.abc import Callable
from typing import Any

from gamerec_platform.audit import audit_session
from gamerec_platform.scan import ScanJob, scan_in_child
from gamerec_platform.scanned import scanned_clock
from gamerec_platform.session import Recording
from gamerec_platform.settings import Settings
from gamerec_platform.store.storage import Storage
from gamerec_platform.streams import read_streams


def audit_recording(
    recording: Recording,
    settings: Settings,
    quick: bool = False,
    threads: int = 0,
    on_frames: Callable[[int], None] = lambda _: None,
) -> dict[str, Any]:
    """The audit columns of `sessions`, and `findings` as a list."""
    storage, own = Storage(settings.storage), settings.for_session(recording.source, recording.layout, recording.title)
    scan = scan_in_child(ScanJob(recording, storage, None, quick, threads), settings.scan.stall_s, on_frames)
    streams = read_streams(storage.locate(recording.root), recording, scanned_clock(scan.tables, scan.facts), own)
    audit = audit_session(recording, scan, streams, own.audit, repair=False).tables
    declared = recording.model_dump(include={"claimed_sync_status", "production_certified"})
    return (
        {"session_id": recording.session_id, "title": own.title, "layout": recording.layout, "source": recording.source}
        | audit["audits"].drop_columns("depth_has_scale").to_pylist()[0]
        | {"has_normals": bool(recording.present("normals")), "size_bytes": recording.size_bytes, **declared}
        | {"findings": audit["findings"].drop_columns("session_id").to_pylist()}
    )
