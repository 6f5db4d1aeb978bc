"""What an earlier release read from a session's files stays in use until they can be read again."""

from gamerec_platform import scan, streams
from gamerec_platform.errors import ContentError
from gamerec_platform.media.video import open_video
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.store.home import Home
from gamerec_platform.store.reader import SourceReader
from gamerec_platform.store.records import SessionRecord


def is_outdated(record: SessionRecord) -> bool:
    return record.streams_version < streams.VERSION


def upgraded(home: Home, record: SessionRecord, known: SessionRecord | None) -> SessionRecord:
    """`record`, whose files were just found, at today's versions. Logs are cheap to read again, and video is not."""
    record = record.model_copy(update={"scan_version": scan.VERSION, "streams_version": streams.VERSION})
    if known is None or known.scan_version == scan.VERSION:
        return record
    steps = SessionSteps(home, record.model_copy(update={"scan_version": known.scan_version}))
    holds = steps.output("scan").is_complete() and (not is_outdated(known) or _shows_as_stored(steps))
    return steps.record if holds else record


def _shows_as_stored(steps: SessionSteps) -> bool:
    """Version 1 of the scan was wrong about a video that is turned, trimmed or known to be damaged."""
    recording = steps.record.recording
    scanned = steps.output("scan").table("media_files").to_pylist()
    if any(file["fault"] or file["damaged_packets"] for file in scanned):
        return False
    root = steps.home.storage.locate(recording.root)
    try:
        for file in recording.present("video"):
            with open_video(SourceReader(root / file.path, file.size_bytes or 0), file.path, threads=1) as video:
                if not video.starts_as_stored():
                    return False
    except ContentError:
        return False
    return True
