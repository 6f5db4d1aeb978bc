"""All that is known about the session that a page shows, and its streams' spans as they were delivered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column
from gamerec_platform.model.findings import Code, Finding, findings_in
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.schemas import MARGIN
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.outputs.gate import Glimpse
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.step import SEVERITIES
from gamerec_platform.steps.frame_tables.actions import merge_bindings
from gamerec_platform.steps.stored import scanned_evidence, stored_clock
from gamerec_platform.store.outputs import Result

Row = Mapping[str, Any]


class Span(NamedTuple):
    start: int
    end: int
    # An allowed fault is too short to withhold the session. A margin is where a fault may reach, unseen.
    kind: Literal["aligned", "unmeasured", "faulty", "allowed", "repaired", "margin"]
    lag: int | None
    cause: str | None


@dataclass(frozen=True)
class Subject:
    recording: RecordingInfo
    settings: SessionSettings
    clock: Clock
    audit: Row  # of AUDITS
    findings: list[Finding]  # errors first
    restrictions: Restrictions
    delivered_rows: pa.Table  # The logs by frame, before any repair. Pages show `rows`.
    evidence: Mapping[str, pa.Table]
    judged: Mapping[str, list[Row]]  # the rows of the audit's other tables, by table
    repair: Repair = field(default_factory=Repair)
    evidence_fps: float = 0
    is_zoomed: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    excluded: Sequence[tuple[int, int]] = ()  # The spans that labels keep from being shown.

    @classmethod
    def of(
        cls,
        recording: RecordingInfo,
        settings: SessionSettings,
        restrictions: Restrictions,
        scan: Result,
        rows: pa.Table,
        audit: Result,
        more: Sequence[Finding] = (),
    ) -> Self:
        clock, tables = stored_clock(scan), audit.tables
        names = ("sync_spans", "stream_verdicts", "geometry", "corrections")
        return cls(
            recording,
            settings,
            clock,
            tables["audits"].to_pylist()[0],
            sorted([*findings_in(tables["findings"]), *more], key=lambda finding: SEVERITIES.index(finding.severity)),
            restrictions.with_overlays(recording),
            rows,
            scanned_evidence(scan.tables),
            {name: tables[name].to_pylist() for name in names},
            Repair.of(audit.facts),
            scan.facts["evidence_fps"],
            column(tables["flags"], "is_zoomed", clock.frames) == 1,
        )

    @property
    def picture(self) -> pa.Table:
        return self.evidence["picture"]

    def glimpse_of(self, rows: pa.Table, input_lags: Iterable[int] = ()) -> Glimpse:
        bindings = merge_bindings(self.recording.bindings, self.settings.of_title.bindings)
        return Glimpse.of(self.restrictions, self.picture, rows, bindings, self.clock.fps, input_lags, self.excluded)

    @cached_property
    def glimpse(self) -> Glimpse:
        """What may be shown of the session as it was delivered."""
        return self.glimpse_of(self.delivered_rows, (span.lag for span in self.spans("input") if span.lag))

    @property
    def rows(self) -> pa.Table:
        return self.glimpse.rows

    def _of(self, table: str, stream: str) -> list[Row]:
        return [row for row in self.judged[table] if row["stream"] == stream]

    def is_faulty(self, stream: str) -> bool:
        return any(row["status"] == "misaligned" for row in self._of("stream_verdicts", stream))

    def is_absent(self, stream: str) -> bool:
        """And not just unread."""
        is_declared = self.audit[f"has_{stream}"] or any(file.stream == stream for file in self.recording.files)
        is_unread = not self.clock.frames or any(finding.code == Code.UNREADABLE for finding in self.findings)
        return not (is_declared or (is_unread and stream != "depth"))

    def spans(self, stream: str) -> list[Span]:
        """The audit's own, with what a repair took out put back."""
        shifts, spans = self.repair.lags(stream, self.clock.frames), []
        seams = np.flatnonzero(np.diff(shifts)) + 1
        corrections = (row["cause"] for row in self._of("corrections", stream) if row["start_frame"] is None)
        undone = next((cause for cause in corrections if cause != "depth_scale"), None)
        for row in self._of("sync_spans", stream):
            inside = seams[(row["start_frame"] < seams) & (seams < row["end_frame"])].tolist()
            for start, end in zip([row["start_frame"], *inside], [*inside, row["end_frame"]], strict=True):
                shift, lag = int(shifts[start]), row["lag_frames"]
                lag = (shift or None) if lag is None else lag + shift
                if row["cause"] == MARGIN:
                    spans.append(Span(start, end, "margin", None, None))
                elif row["status"] == "misaligned":
                    spans.append(Span(start, end, "faulty" if self.is_faulty(stream) else "allowed", lag, row["cause"]))
                elif shift or undone:
                    spans.append(Span(start, end, "repaired", lag if shift else None, None if shift else undone))
                else:
                    spans.append(Span(start, end, row["status"], lag, row["cause"]))
        return spans

    def lags(self, stream: str, *kinds: str) -> np.ndarray:
        """For each frame, as delivered; 0 outside the spans of these kinds."""
        lags = np.zeros(self.clock.frames, int)
        for span in (span for span in self.spans(stream) if span.kind in kinds):
            lags[span.start : span.end] = span.lag or 0
        return lags

    def limits(self, stream: str) -> tuple[int, int]:
        return (0, 0) if stream == "video" else self.options.limits(stream, self.clock.fps)

    @property
    def options(self) -> Options:
        return Options(**self.settings.audit.model_dump())
