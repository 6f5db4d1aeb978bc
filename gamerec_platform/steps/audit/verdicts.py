"""One stream's verdict: its faults, what of it is proved, and the spans that the two make."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from gamerec_platform.model.columns import flags_in, runs
from gamerec_platform.model.findings import Code, Finding, has_error
from gamerec_platform.model.schemas import MARGIN

ALIGNED, MISALIGNED, UNMEASURED = "aligned", "misaligned", "unmeasured"


@dataclass(frozen=True)
class Window:
    start_frame: int
    end_frame: int  # exclusive
    lag_frames: int | None
    confidence: float  # 0 to 1


@dataclass(frozen=True)
class Fault:
    """A proved fault. Its finding has the frames in which it was seen, and `start` and `end` all that it may reach."""

    finding: Finding
    start: int
    end: int
    lag: int | None = None
    cause: str | None = None  # where it has a closer name than the finding's code

    @property
    def seen(self) -> tuple[int, int]:
        return self.finding.start_frame or 0, self.finding.end_frame or self.end


@dataclass(frozen=True)
class StreamVerdict:
    """One stream against the picture. At lag L, the stream's row k + L describes video frame k."""

    stream: str
    shown: np.ndarray = field(compare=False)  # The frames that were shown to be right, before any fault is taken off.
    lag_frames: int | None = None  # the lag that holds longest; None with too little signal
    measured_share: float = 0.0
    stretches: list[tuple[int, int, int]] = field(default_factory=list)  # the start, end and lag of each measured one
    windows: list[Window] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # that prove no fault
    is_measured: bool = False  # Enough of its play outside the faults is proved.

    @property
    def all_findings(self) -> list[Finding]:
        return [*(fault.finding for fault in self.faults), *self.findings]

    @property
    def is_aligned(self) -> np.ndarray:
        return ~flags_in(len(self.shown), [(fault.start, fault.end) for fault in self.faults])

    @property
    def status(self) -> str:
        return MISALIGNED if has_error(self.all_findings) else ALIGNED if self.is_measured else UNMEASURED

    def spans(self) -> Iterator[dict[str, Any]]:
        """They tile the session, and have a lag only where it was measured. Each layer paints over the one before."""
        frames = len(self.shown)
        doubts = (each for each in self.findings if each.end_frame)
        layers: list[tuple[int, int, str, int | None, str | None]] = [(0, frames, UNMEASURED, None, None)]
        layers += [(each.start_frame or 0, each.end_frame or 0, UNMEASURED, None, each.code) for each in doubts]
        for start, end in runs(self.shown).tolist():
            layers.append((start, end, ALIGNED, self.lag_frames, None))
            layers += [(first, last, ALIGNED, lag, None) for first, last, lag in self._stretches_in(start, end)]
        layers += [(fault.start, fault.end, MISALIGNED, None, MARGIN) for fault in self.faults]
        for fault in self.faults:
            cause, is_constant = fault.cause or fault.finding.code, fault.finding.code == Code.LAG_OUT_OF_TOLERANCE
            layers.append((*fault.seen, MISALIGNED, fault.lag if is_constant else None, cause))
            if fault.lag is not None and not is_constant:
                layers += [(*each[:2], MISALIGNED, each[2], cause) for each in self._stretches_in(*fault.seen)]
        kinds = {kind: number for number, kind in enumerate(dict.fromkeys(layer[2:] for layer in layers))}
        painted, names = np.zeros(frames, int), list(kinds)
        for layer in layers:
            painted[layer[0] : layer[1]] = kinds[layer[2:]]
        for start, end in pairwise(np.flatnonzero(np.diff(painted, prepend=-1, append=-1)).tolist()):
            described = zip(("status", "lag_frames", "cause"), names[painted[start]], strict=True)
            yield {"stream": self.stream, "start_frame": start, "end_frame": end, **dict(described)}

    def _stretches_in(self, start: int, end: int) -> list[tuple[int, int, int]]:
        parts = ((max(first, start), min(last, end), lag) for first, last, lag in self.stretches)
        return [part for part in parts if part[0] < part[1]]


def lag_text(lag: int, fps: float) -> str:
    if lag == 0:
        return "on time"
    frames = "1 frame" if abs(lag) == 1 else f"{abs(lag)} frames"
    return f"{frames} ({abs(lag) / fps * 1000:.0f} ms) {'late' if lag > 0 else 'early'}"


def span_text(start: int, end: int, fps: float) -> str:
    return f"from {clock_text(start / fps)} to {clock_text(end / fps)} (frames {start} to {end - 1})"


def clock_text(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
