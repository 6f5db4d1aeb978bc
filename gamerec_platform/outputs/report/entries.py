"""A session's part of the report on a delivery, made while its audit is still in memory."""

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.outputs.acceptance import Audited
from gamerec_platform.outputs.inspection.excerpts import choose_excerpts
from gamerec_platform.outputs.inspection.preview import read_previews
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.report.page import evidence_of
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX


def entry_of(steps: InMemorySteps) -> Audited:
    report, scan, recording, own = steps.report(), steps[EVIDENCE], steps.record.recording, steps.record.settings
    if report["sync_status"] == "certified" or not scan.facts["frames"]:
        return Audited(report)
    restrictions = Restrictions().under(steps.settings, recording.source, own.title)
    subject = Subject.of(recording, own, restrictions, scan, steps["streams"].table("rows"), steps[AUDIT])
    root, index = steps.storage.locate(recording.root), steps[KEYFRAME_INDEX].table("keyframes")
    (preview,) = read_previews(subject, root, scan.table("media_files"), index, choose_excerpts(subject)[:1], {})
    if report["sync_status"] != "withheld":
        return Audited(report, evidence=evidence_of(subject, preview))
    mended, salvaged = (steps.salvaged(repair).report() for repair in (True, False))
    return Audited(report, mended, salvaged, evidence_of(subject, preview))
