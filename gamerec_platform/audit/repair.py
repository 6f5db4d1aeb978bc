"""Remove a constant lag from the derived tables, if a second audit then finds nothing wrong."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from gamerec_platform.audit.lag import StreamSync
from gamerec_platform.audit.lag.wording import lag_text
from gamerec_platform.findings import Code, Finding, has_error

Syncs = dict[str, StreamSync]


@dataclass(frozen=True)
class Repair:
    shifts: dict[str, int]
    syncs: Syncs
    findings: list[Finding]


def try_repair(syncs: Syncs, measure_shifted: Callable[[Mapping[str, int]], Syncs], fps: float) -> Repair:
    faulty = {stream: sync.constant_lag for stream, sync in syncs.items() if has_error(sync.findings)}
    shifts = {stream: lag for stream, lag in faulty.items() if lag}
    if not faulty:
        return Repair({}, syncs, [])
    if shifts == faulty:
        again = measure_shifted(shifts)
        mended = all(again[stream].lag_frames == 0 and not again[stream].matches_nowhere for stream in shifts)
        if mended and not any(has_error(sync.findings) for sync in again.values()):
            return Repair(shifts, again, [_repaired(stream, lag, fps) for stream, lag in shifts.items()])
    return Repair(
        {}, syncs, [Finding("info", Code.NOT_REPAIRED, "No repair was made: no one shift of a stream mends it.")]
    )


def _repaired(stream: str, lag: int, fps: float) -> Finding:
    message = (
        f"The {stream} stream was delivered {lag_text(lag, fps)}, and is shifted in the derived tables. "
        "The source files are still misaligned."
    )
    return Finding("warning", Code.REPAIRED, message)
