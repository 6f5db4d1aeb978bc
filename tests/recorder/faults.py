"""Misalign one stream of a capture. Each function returns a new capture."""

from dataclasses import replace

import numpy as np

from tests.recorder.capture import Capture, Lag

FIELDS = {
    "picture": ("rgb", "health"),
    "depth": ("depth_m",),
    "pose": ("position_m", "yaw_deg", "pitch_deg"),
    "input": ("mouse", "keys", "buttons", "taps"),
}


def reorder(c: Capture, rows: np.ndarray, *streams: str) -> Capture:
    """Make row k of each of `streams` what its row `rows[k]` was."""
    changed = {}
    for name in (name for stream in streams for name in FIELDS[stream]):
        values = getattr(c, name)
        changed[name] = [values[row] for row in rows] if isinstance(values, list) else values[rows]
    return replace(c, **changed)


def trim(c: Capture, start: int, end: int) -> Capture:
    return reorder(c, np.arange(start, end), *FIELDS)


def delay(c: Capture, stream: str, lag: Lag) -> Capture:
    """Rows that would come from outside the capture repeat its ends, so `trim` them off."""
    return reorder(c, np.clip(np.arange(len(c)) - lag, 0, len(c) - 1), stream)


def freeze(c: Capture, start: int, end: int, *streams: str) -> Capture:
    rows = np.arange(len(c))
    rows[start:end] = start
    return reorder(c, rows, *streams)


def splice(c: Capture, other: Capture, stream: str, start: int, end: int) -> Capture:
    """Fill a stretch of `stream` from the start of another capture."""
    changed = {name: getattr(c, name).copy() for name in FIELDS[stream]}
    for name, values in changed.items():
        values[start:end] = getattr(other, name)[: end - start]
    return replace(c, **changed)
