"""Three takes that tests derive all their sessions from. Each is played once a process: never change one in place."""

from dataclasses import replace
from functools import cache

import numpy as np

from tests.recorder import faults
from tests.recorder.capture import Capture, Lag, capture
from tests.recorder.takes import Bot

FRAMES, FPS, MARGIN = 420, 30, 70
SIZE = "256X144"


@cache
def _played() -> Capture:
    return capture("stock", "Stock", "map01", 101, FRAMES + 2 * MARGIN, FPS, size=SIZE)


@cache
def other_take() -> Capture:
    return capture("other", "Stock", "e1m1", 102, FRAMES, FPS, size=SIZE)


@cache
def keys_only_take() -> Capture:
    return capture("keys", "Stock", "map01", 103, FRAMES, FPS, size=SIZE, bot=Bot(turns=False))


def take(name: str = "stock", **lags: Lag) -> Capture:
    """The same play every time. A stream that is named gets this lag, or these lags frame by frame."""
    c = _played()
    for stream, lag in lags.items():
        c = faults.delay(c, stream, np.pad(lag, MARGIN, "edge") if np.ndim(lag) else lag)
    return replace(faults.trim(c, MARGIN, MARGIN + FRAMES), name=name)


def during(start_s: float, end_s: float, lag: int) -> np.ndarray:
    seconds = np.arange(FRAMES) / FPS
    return lag * ((seconds >= start_s) & (seconds < end_s))


def drifting(to: int) -> np.ndarray:
    return np.linspace(0, to, FRAMES).round().astype(int)


def shrunk(c: Capture) -> Capture:
    """At half the size, which is much quicker to encode."""
    return replace(c, rgb=np.ascontiguousarray(c.rgb[:, ::2, ::2]), depth_m=c.depth_m[:, ::2, ::2])
