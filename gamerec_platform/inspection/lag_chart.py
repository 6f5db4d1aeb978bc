"""One stream's lag over the whole session."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.audit.lag.wording import lag_text
from gamerec_platform.inspection.subject import Subject

MOST_MARKS = 300
LABEL_GAP = 13  # percent of the chart's height


@dataclass(frozen=True)
class LagChart:
    stream: str
    headline: str
    is_faulty: bool = False
    details: list[str] = field(default_factory=list)
    limits: tuple[int, int] = (0, 0)
    reach: tuple[int, int] = (0, 0)  # the lags at the bottom and at the top
    marks: list[dict[str, Any]] = field(default_factory=list)

    def place(self, lag: float) -> float:
        """In percent from the top."""
        low, high = self.reach
        margin = max(1, (high - low) / 8)
        return round((high + margin - lag) / (high - low + 2 * margin) * 100, 2)

    def labels(self) -> list[int]:
        """The lags that the scale has room to name."""
        named: list[int] = []
        for lag in (0, *self.reach, *self.limits):
            if all(abs(self.place(lag) - self.place(other)) >= LABEL_GAP for other in named):
                named.append(lag)
        return named


def lag_chart(subject: Subject, stream: str) -> LagChart:
    windows, limits = subject.windows.filter(pc.field("stream") == stream), subject.limits(stream)
    if not len(windows):
        is_declared = subject.audit[f"has_{stream}"] or any(file.stream == stream for file in subject.recording.files)
        is_unread = is_declared or subject.audit["sync_status"] == "unreadable" or not subject.clock.frames
        return LagChart(stream, "not measured: see the findings" if is_unread else "not in this recording")
    lags = windows["lag_frames"].cast(pa.float64()).to_numpy() + subject.shift(stream)
    measured = lags[np.isfinite(lags)].astype(int)
    seen = (int(measured.min()), int(measured.max())) if measured.size else (0, 0)
    reach = min(seen[0], limits[0]), max(seen[1], limits[1])
    details = [
        f"measured on {subject.audit[f'{stream}_measured_share']:.0%} of the session",
        f"allowed: {limits[0]:+} to {limits[1]:+} frames",
    ]
    if (lag := subject.delivered_lag(stream)) is None:
        headline = "no lag could be measured"
    elif seen[0] != seen[1] and reach != limits:
        headline = f"varies from {seen[0]:+} to {seen[1]:+} frames".replace("+0", "0")
    else:
        headline = lag_text(lag, subject.clock.fps) + " where measured" * (measured.size < lags.size)
    return LagChart(stream, headline, reach != limits, details, limits, reach, _marks(windows, lags, limits))


def _marks(windows: pa.Table, lags: np.ndarray, limits: tuple[int, int]) -> list[dict[str, Any]]:
    """In a long session a mark stands for several windows, and shows the worst, so that no slip is thinned away."""
    excess = np.maximum(limits[0] - lags, lags - limits[1]).clip(0)
    confidence = windows["confidence"].to_numpy()
    rank = np.nan_to_num(2 * excess + confidence, nan=-1)
    starts, ends = (windows[name].to_numpy() for name in ("start_frame", "end_frame"))
    marks = []
    for group in np.array_split(np.arange(len(lags)), min(len(lags), MOST_MARKS)):
        worst = group[rank[group].argmax()]
        marks.append(
            {
                "start": int(starts[group[0]]),
                "end": int(ends[group[-1]]),
                "lag": None if np.isnan(lags[worst]) else int(lags[worst]),
                "confidence": float(confidence[worst]),
                "is_outside": bool(excess[worst] > 0),
            }
        )
    return marks
