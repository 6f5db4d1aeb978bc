"""What the decoder itself met: frames that it concealed, and changes of size."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.audit.stretches import MAX_FINDINGS_A_KIND
from gamerec_platform.columns import runs
from gamerec_platform.findings import Code, Finding, Severity
from gamerec_platform.session import Clock

# Short faults add up: to the slip limit within a minute, or to this share of the session.
WITHIN_S, DAMAGED_SHARE = 60, 0.15
NAMES = {"video": "picture", "depth": "depth"}


def damaged_flags(scan: Mapping[str, pa.Table], decoded: np.ndarray, depth_shift: int = 0) -> pa.Array:
    """Null for the frames that were not decoded, or not by a scan that looked for damage."""
    if "damaged_frames" not in scan:
        return pa.nulls(len(decoded), pa.bool_())
    damaged = _damaged(scan, "video", len(decoded)) | _damaged(scan, "depth", len(decoded), depth_shift)
    return pa.array(damaged, mask=~(decoded | damaged))


def check_damage(scan: Mapping[str, pa.Table], clock: Clock, slip_s: float) -> Iterator[Finding]:
    if "damaged_frames" not in scan or not clock.frames:
        return
    by_stream = {stream: _damaged(scan, stream, clock.frames) for stream in NAMES}
    so_far_s = np.append(0, np.cumsum((by_stream["video"] | by_stream["depth"]) * np.diff(clock.edges_s)))
    ahead = np.searchsorted(clock.edges_s, clock.edges_s + max(WITHIN_S, slip_s), side="right") - 1
    is_grave = (so_far_s[ahead] - so_far_s).max() >= slip_s - 1e-6 or so_far_s[-1] >= DAMAGED_SHARE * clock.edges_s[-1]
    severity: Severity = "error" if is_grave else "warning"
    for stream, damaged in by_stream.items():
        for start, end in runs(damaged)[:MAX_FINDINGS_A_KIND].tolist():
            message = (
                f"The {NAMES[stream]} is damaged from {clock.edges_s[start]:.1f} s to {clock.edges_s[end]:.1f} s: the "
                f"decoder concealed or lost frames there. In all, {so_far_s[-1]:.1f} s of the session are damaged."
            )
            yield Finding(severity, Code.DECODE_ERRORS, message, start, end)


def check_sizes(scan: Mapping[str, pa.Table]) -> Iterator[Finding]:
    for stream, name in NAMES.items() if "sizes" in scan else ():
        sizes = scan["sizes"].filter(pc.field("stream") == stream).slice(0, MAX_FINDINGS_A_KIND + 1).to_pylist()
        for old, new in pairwise(sizes):
            message = (
                f"The {name} changes from {old['width']}×{old['height']} to {new['width']}×{new['height']} at frame "
                f"{new['frame']}. The session's size and lens are those of its first frame."
            )
            yield Finding("warning", Code.SIZE_CHANGES, message, new["frame"], new["frame"] + 1)


def _damaged(scan: Mapping[str, pa.Table], stream: str, frames: int, shift: int = 0) -> np.ndarray:
    own = scan["damaged_frames"].filter(pc.field("stream") == stream)["frame"].to_numpy()
    return np.isin(np.arange(frames) + shift, own)
