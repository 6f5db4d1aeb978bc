"""The frames of a session that no clip may hold."""

import numpy as np

from gamerec_platform.export.plan import Source
from gamerec_platform.findings import Code, findings_in
from gamerec_platform.media.footage import Footage

# The ends of a stretch that was measured are known only to within a block or two.
MARGIN_S = 1.0
MEASURED_FAULTS = (
    Code.LAG_OUT_OF_TOLERANCE,
    Code.LAG_DRIFT,
    Code.LAG_SLIP,
    Code.STREAM_FROZEN,
    Code.STREAM_UNMATCHED,
    Code.CLOCK_JUMP,
)


def faulty_frames(source: Source, fps: float, footage: list[tuple[Footage, int]]) -> np.ndarray:
    """A warning counts as much as an error. `footage` is the streams that are exported, each with its shift."""
    frames = source.tables.rows["frames"]
    faulty, margin = np.zeros(frames, bool), round(MARGIN_S * fps)
    for finding in findings_in(source.audit.table("findings")):
        if finding.code in MEASURED_FAULTS:
            start, end = finding.start_frame or 0, finding.end_frame or frames
            faulty[max(start - margin, 0) : end + margin] = True
    if "sizes" in source.scan.rows:
        changes = source.scan.table("sizes")["frame"].to_numpy()
        faulty[changes[(changes > 0) & (changes <= frames)] - 1] = True  # the row that leads to the other size
    flags = source.audit.table("flags")
    if "is_damaged" in flags.column_names and not flags["is_damaged"].null_count:
        return faulty | np.asarray(flags["is_damaged"])
    # A quick audit, or that of an earlier release, has not looked at every frame.
    for stream, shift in footage:
        for _ in stream.read(0, stream.frames):
            pass
        faulty |= np.isin(np.arange(frames) + shift, stream.damaged_frames())
    return faulty
