"""A run of frames laid out from left to right, in percent."""

from dataclasses import dataclass

import numpy as np

from gamerec_platform.audit.lag.wording import clock_text
from gamerec_platform.session import Clock

TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
MOST_TICKS = 10


@dataclass(frozen=True)
class Axis:
    clock: Clock
    start: int
    end: int

    def place(self, frame: int) -> float:
        return round(min(max((frame - self.start) / (self.end - self.start), 0), 1) * 100, 3)

    def width(self, start: int, end: int) -> float:
        return round(self.place(end) - self.place(start), 3)

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each with its place."""
        first, last = self.clock.edges_s[[self.start, self.end]]
        fewest = (last - first) / MOST_TICKS
        step = next((step for step in TICK_STEPS_S if step >= fewest), np.ceil(fewest / 3600) * 3600)
        times = np.arange(np.ceil(first / step), np.floor(last / step + 1e-6) + 1) * step
        return [
            (self.place(frame), clock_text(time).removesuffix(".0" if step >= 1 else ""))
            for frame, time in zip(self.clock.frame_at(times).tolist(), times.tolist(), strict=True)
        ]
