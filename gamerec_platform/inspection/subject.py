"""All that is stored about the session that a page shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.audit.lag import Tolerances
from gamerec_platform.findings import Finding
from gamerec_platform.session import Clock, Recording
from gamerec_platform.settings import SessionSettings


@dataclass(frozen=True)
class Subject:
    recording: Recording
    settings: SessionSettings
    clock: Clock
    audit: Mapping[str, Any]  # its row of AUDITS
    findings: list[Finding]  # errors first
    windows: pa.Table  # SYNC_WINDOWS
    rows: pa.Table  # the logs by frame, before any repair
    picture: pa.Table  # the scan's evidence by frame

    def shift(self, stream: str) -> int:
        """The lag that a repair took out of the audit's figures, and that the delivered files still have."""
        return self.audit[f"{stream}_shift_frames"]

    def delivered_lag(self, stream: str) -> int | None:
        lag = self.audit[f"{stream}_lag_frames"]
        return None if lag is None else lag + self.shift(stream)

    def depth_lag_at(self, frame: int) -> int:
        """As delivered, in the window that holds this frame; 0 where it was not measured."""
        holds = (pc.field("start_frame") <= frame) & (pc.field("end_frame") > frame)
        lags = self.windows.filter(holds & (pc.field("stream") == "depth"))["lag_frames"].drop_null()
        return lags[0].as_py() + self.shift("depth") if len(lags) else 0

    def limits(self, stream: str) -> tuple[int, int]:
        return Tolerances(**self.settings.audit.model_dump()).limits(stream, self.clock.fps)
