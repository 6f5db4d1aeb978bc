"""A session's part of the report on a delivery, made while its audit is still in memory."""

from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.acceptance import Entry
from gamerec_platform.outputs.inspection.excerpts import choose_excerpts
from gamerec_platform.outputs.inspection.preview import read_previews
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.report import evidence_of
from gamerec_platform.pipeline.standalone import Examined
from gamerec_platform.store.storage import Storage


def entry_of(examined: Examined, settings: Settings, storage: Storage) -> Entry:
    report, recording, scan = examined.report(), examined.recording, examined.scan
    if report["sync_status"] == "certified" or not examined.clock.frames:
        return Entry(report)
    restrictions = Restrictions().under(settings, recording.source, examined.settings.title)
    subject = Subject.of(
        recording, examined.settings, restrictions, scan, examined.streams.tables["rows"], examined.audit
    )
    media, index = scan.tables["media_files"], scan.tables["keyframes"]
    (preview,) = read_previews(subject, storage.locate(recording.root), media, index, choose_excerpts(subject)[:1], {})
    if report["sync_status"] != "withheld":
        return Entry(report, evidence=evidence_of(subject, preview))
    mended, salvaged = (examined.salvaged(repair).report() for repair in (True, False))
    return Entry(report, mended, salvaged, evidence_of(subject, preview))
