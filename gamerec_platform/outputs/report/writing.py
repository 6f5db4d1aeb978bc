"""Write the report on a delivery, as a page or as its figures alone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.outputs.acceptance import Decision
from gamerec_platform.outputs.new_play import Filler
from gamerec_platform.outputs.report.entries import ReportEntry
from gamerec_platform.outputs.report.page import figures_of, render_report
from gamerec_platform.outputs.report.pairs import Viewfinder, longest_pairs
from gamerec_platform.outputs.report.variety import added_variety
from gamerec_platform.steps.declaration import EMBEDDINGS, Member
from gamerec_platform.steps.release.samples import embedded_samples
from gamerec_platform.store.location import LocalLocation


def embedded_members(owned: Snapshot) -> list[Member]:
    """Return the home's sessions whose embeddings can be compared with those that its settings give today."""
    model = owned.settings.embedding
    return [
        each for each in owned.sessions.values() if each.has(EMBEDDINGS) and each.record.settings.embedding == model
    ]


@dataclass(frozen=True)
class DeliveryReport:
    sources: Sequence[str]  # They are whole paths or addresses.
    entries: Sequence[ReportEntry]
    fillers: Mapping[str, Filler]
    decision: Decision
    failed: Sequence[str]
    absent: Sequence[str]
    has_brief: bool
    owned: Snapshot | None

    def write(self, out: Path) -> dict[str, Any]:
        """Return the figures."""
        # The supplier is told the folders' names, and not where the buyer keeps them.
        about = {"delivery": [PurePosixPath(source).name for source in self.sources], "date": str(date.today())}
        figures = about | figures_of(self.entries, self.fillers, self.decision, self.failed, self.absent)
        figures |= {"is_held_against_a_home": bool(self.owned), "variety": self._variety()}
        if out.suffix.lower() == ".json":
            text = json.dumps(figures, indent=1)
        else:
            delivered = {each.report["session_id"]: each.viewfinder for each in self.entries if each.viewfinder}
            pairs = longest_pairs(self.fillers, delivered, self._viewfinder_in_home)
            text = render_report(self.entries, pairs, figures, self.decision, self.has_brief)
        LocalLocation(out).write_bytes(text.encode(errors="backslashreplace"))
        return figures

    def _viewfinder_in_home(self, session_id: str) -> Viewfinder | None:
        assert self.owned
        return Viewfinder.in_home(self.owned.home, session_id, self.owned.sessions[session_id].outputs)

    def _variety(self) -> dict[str, float] | None:
        """Only the samples of new play count."""
        delivered = []
        for entry in self.entries:
            if entry.samples is not None:
                is_filler = self.fillers[entry.report["session_id"]].covers(entry.samples["t_s"].to_numpy())
                delivered.append(conform(EMBEDDED_SAMPLES, entry.samples.filter(~is_filler)))
        if not (self.owned and delivered):
            return None
        owned = embedded_samples(embedded_members(self.owned))
        return added_variety(owned, pa.concat_tables(delivered), self.owned.settings)
