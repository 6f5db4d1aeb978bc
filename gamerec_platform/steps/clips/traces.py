"""The trace by which footage is known again: the quick changes of its motion and of its light.

Trimming, shrinking, cropping and mirroring a video hardly change them, and playing a scene again changes them all.
`dbt_like_sql/staging/stg_repeats.sql` compares the traces.
"""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column
from gamerec_platform.model.schemas import FOOTAGE_TRACES, TRACE_RATE, TRACE_UNIT, conform
from gamerec_platform.steps.stored import EVIDENCE_PREFIX, stored_clock
from gamerec_platform.store.outputs import Readable

QUICKEST_S, SLOWEST_S = 0.05, 0.2  # Quicker changes depend on the frame rate, and slower ones are alike in all play.
NOISE = 0.05  # A smaller change is put down to the encoder.
SLOW_PX_A_SECOND, SLOW_LEVELS_A_SECOND = 4, 10  # Above these, a rate counts by its logarithm.
DARK_LEVELS, LIGHT_WEIGHT = 3, 8
MARK_TICKS = np.arange(-24, 25, 2)  # A mark's code describes these ticks around it.
CODE_BITS = 2 * 64


def footage_traces(session_id: str, scan: Readable) -> pa.Table:
    """Return FOOTAGE_TRACES, with one row for each second that the session has begun."""
    from scipy.ndimage import gaussian_filter1d, uniform_filter1d

    edges_s = stored_clock(scan).edges_s
    seconds, ticks = int(np.ceil(edges_s[-1])), int(edges_s[-1] * TRACE_RATE)
    signals = _signals(scan.table(f"{EVIDENCE_PREFIX}picture"), edges_s, max(ticks, 1))
    quick, slow = (gaussian_filter1d(signals, s * TRACE_RATE, mode="nearest") for s in (QUICKEST_S, SLOWEST_S))
    changes = quick - slow
    # Gentle play counts as much as wild play, and a picture at rest stays near zero.
    evened = changes / np.sqrt(uniform_filter1d(changes**2, TRACE_RATE).clip(0) + NOISE**2)

    marks, codes = _marks(changes, evened)
    mark_of_second = np.full(seconds, -1)
    mark_of_second[marks // TRACE_RATE] = np.arange(len(marks))
    places = pa.array(mark_of_second, mask=mark_of_second < 0)
    values = np.zeros((seconds * TRACE_RATE, len(signals)), np.int8)
    values[:ticks] = np.rint(evened.T[:ticks] * TRACE_UNIT).clip(-127, 127)
    columns = {
        "second": np.arange(seconds),
        "trace": pa.FixedSizeListArray.from_arrays(values.ravel(), TRACE_RATE * len(signals)),
        "mark_tick": pa.array(marks).take(places),
        "mark_code": pa.array(codes[:, 0]).take(places),
        "mark_check": pa.array(codes[:, 1]).take(places),
    }
    return conform(FOOTAGE_TRACES, columns, session_id=session_id)


def _signals(picture: pa.Table, edges_s: np.ndarray, ticks: int) -> np.ndarray:
    """Return five signals by tick. None has a direction, so a mirror changes none."""
    times_s, ticks_s = edges_s[:-1], np.arange(ticks + 1) / TRACE_RATE

    def rate(name: str) -> np.ndarray:
        so_far = np.nancumsum(column(picture, name, len(times_s)))
        return np.abs(np.diff(np.interp(ticks_s, times_s, so_far))) * TRACE_RATE

    def level(name: str) -> np.ndarray:
        values = column(picture, name, len(times_s))
        is_known = np.isfinite(values)  # A quick audit skips frames, and the earliest scans kept no levels.
        if not is_known.any():
            return np.zeros(ticks)
        return np.interp(ticks_s[:-1] + 0.5 / TRACE_RATE, times_s[is_known], values[is_known])

    return np.array(
        [
            *(np.arcsinh(rate(name) / SLOW_PX_A_SECOND) for name in ("shift_x", "shift_y")),
            np.arcsinh(rate("change") / SLOW_LEVELS_A_SECOND),
            *(np.log(level(name) + DARK_LEVELS) * LIGHT_WEIGHT for name in ("mean", "spread")),
        ]
    )


def _marks(changes: np.ndarray, evened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ticks at which the picture is jolted most, and for each two codes that differ little in a copy."""
    from scipy.ndimage import maximum_filter1d

    jolts = changes.sum(axis=0)
    marks = np.flatnonzero((jolts == maximum_filter1d(jolts, TRACE_RATE + 1)) & (jolts > 2 * NOISE))
    marks = marks[(marks + MARK_TICKS[0] >= 0) & (marks + MARK_TICKS[-1] < len(jolts))]
    around = evened[:, marks[:, None] + MARK_TICKS]
    around *= np.abs(MARK_TICKS) > 2  # Every mark has a peak here, so that tells none from another.
    shapes = np.moveaxis(around, 0, 1).reshape(len(marks), len(evened) * len(MARK_TICKS))
    # Alike shapes lie on the same side of most planes. Stored codes depend on these planes.
    planes = np.sin(np.arange(1, 1 + shapes.shape[1] * CODE_BITS, dtype=float) ** 2).reshape(-1, CODE_BITS)
    return marks, np.packbits(shapes @ planes > 0, axis=1).view("<u8")
