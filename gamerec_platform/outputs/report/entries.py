"""A session's part of the report on a delivery, made while its audit is still in memory."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.outputs.acceptance import Audited, Report
from gamerec_platform.outputs.inspection.excerpts import choose_excerpts
from gamerec_platform.outputs.inspection.preview import read_previews
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.report.evidence import evidence_of
from gamerec_platform.outputs.report.pairs import Viewfinder
from gamerec_platform.steps.declaration import AUDIT, EMBEDDINGS
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES


@dataclass(frozen=True)
class ReportEntry(Audited):
    mended: Report | None = None  # A withheld session, as --repair and --salvage would leave it.
    salvaged: Report | None = None  # The same, as --salvage alone would leave it.
    evidence: dict[str, Any] | None = None
    viewfinder: Viewfinder | None = None
    samples: pa.Table | None = None  # Each one's `t_s`, `stands_for_s` and `rgb_embedding`.


def entry_of(steps: InMemorySteps, embeds: bool) -> ReportEntry:
    record, embeds = steps.record, embeds and steps.record.trainable
    if embeds:
        steps[RAW_SAMPLES]  # Asked for first, the samples come from the audit's own decode.
    entry, scan = ReportEntry.of(steps), steps[EVIDENCE]
    if not scan.facts["frames"]:
        return entry
    rows, status = steps["streams"].table("rows"), entry.report["sync_status"]
    subject = Subject.of(record.recording, record.settings, record.restrictions, scan, rows, steps[AUDIT])
    root, index = steps.storage.locate(record.recording.root), steps[KEYFRAME_INDEX].table("keyframes")
    if entry.compared:
        entry = replace(entry, viewfinder=Viewfinder.of(subject, root, index))
    if entry.compared and embeds:
        samples, vectors = steps["frame_samples"].table("samples"), steps[EMBEDDINGS].table(EMBEDDINGS)
        stands_for_s = pa.repeat(entry.report["duration_s"] / max(len(samples), 1), len(samples))
        embedded = pa.table(
            {"t_s": samples["t_s"], "stands_for_s": stands_for_s, "rgb_embedding": vectors["rgb_embedding"]}
        )
        entry = replace(entry, samples=embedded.filter(pc.invert(samples["is_blank"])))
    if status != "certified":
        (preview,) = read_previews(subject, root, scan.table("media_files"), index, choose_excerpts(subject)[:1], {})
        entry = replace(entry, evidence=evidence_of(subject, preview))
    if status == "withheld":
        entry = replace(entry, mended=steps.salvaged(True).report(), salvaged=steps.salvaged(False).report())
    return entry
