"""What counts as an uneven clock, for videos and logs alike."""

import numpy as np

from gamerec_platform.findings import Code, Finding

PAUSE_S = 0.25  # more missing time than a few dropped frames explain


def uneven_steps(path: str, frames: np.ndarray, excess_s: np.ndarray, fps: float) -> Finding | None:
    """`excess_s` is how much longer than promised the step to each of `frames` took."""
    uneven = np.flatnonzero(np.abs(excess_s) > 0.5 / fps)
    if not uneven.size:
        return None
    first, last = max(int(frames[uneven[0]]), 0), max(int(frames[uneven[-1]]), 0)
    message = (
        f"{path} should run at a constant {fps:.6g} fps, and {len(uneven)} of its timestamps do not: the step to "
        f"frame {first} is {(excess_s[uneven[0]] + 1 / fps) * 1000:.0f} ms, not {1000 / fps:.0f} ms."
    )
    return Finding("warning", Code.UNEVEN_TIMESTAMPS, message, first, last + 1)
