"""Tell a recorder's breaks, which are missed frames and cuts, from what play itself does to the picture."""

import numpy as np
import pyarrow as pa
from scipy.ndimage import maximum_filter1d

from gamerec_platform.audit.lag.motion import pose_steps, spread_over_repeats
from gamerec_platform.audit.lag.scene import MIN_COHERENCE
from gamerec_platform.audit.lag.timeline import column
from gamerec_platform.columns import runs, spanned

EASING = 0.75  # a step slower than this share of its neighbour is a real change of speed
NEARBY_S = 0.2
CUT_LEVELS = 4.0  # grey levels of change
SHAKEN_COHERENCE = 0.5
CLEAR_CUT_RATIO, FAINT_CUT_RATIO = 1.8, 1.2  # of the largest change nearby
LONE_S = 1.0
ECHO_SHARE = 0.5  # of a jump's size, at which another jump is its like
POSE_JUMP_RATIO = 3.0
POSE_SLACK = 1  # frames by which a tolerated pose may be off


def missed_frames(picture: pa.Table) -> np.ndarray:
    """The repeats that interrupt a camera at full speed. Into and out of a rest of its own, it eases."""
    frames = len(picture)
    repeats = column(picture, "is_duplicate", frames) == 1
    speed = np.sqrt(sum(column(picture, name, frames) ** 2 for name in ("shift_x", "shift_y", "zoom")))
    pace = np.append(spread_over_repeats(speed, repeats), np.nan)
    starts, ends = runs(repeats[:-1]).T
    is_tracked = column(picture, "coherence", frames)[ends] >= MIN_COHERENCE  # a blinking lamp is not
    slows, gathers = speed[starts - 1] < EASING * pace[starts - 2], speed[ends] < EASING * pace[ends + 1]
    catches_up = EASING * speed[ends] > np.fmax(pace[starts - 1], pace[ends + 1])
    is_missed = is_tracked & (catches_up | ~(slows | gathers))
    return np.isin(np.arange(frames), spanned(starts[is_missed], ends[is_missed]))


def cuts(picture: pa.Table, rows: pa.Table, fps: float) -> np.ndarray:
    """The frames that do not follow from the one before. Where there is a pose, it must jump too."""
    frames = len(picture)
    change = column(picture, "change", frames)
    has_neighbours = np.isfinite(np.roll(change, 1) + np.roll(change, -1))
    change = np.nan_to_num(change)
    # The tracker evens out contrast, so it keeps its hold when only the light changes.
    coherence = np.nan_to_num(column(picture, "coherence", frames))
    reach = max(2, round(NEARBY_S * fps))
    nearby = _largest_around(change, reach)
    # A flash ends and an animation comes round again, so each has a second jump of its own size.
    excess = (change - np.maximum(np.roll(change, 1), np.roll(change, -1))).clip(0)
    is_lone = _largest_around(excess, max(2, round(LONE_S * fps))) < ECHO_SHARE * excess

    steps = np.roll(pose_steps(rows, frames), 1, axis=1)  # element k now leads to frame k, as `change` does
    sizes = np.nan_to_num([np.linalg.norm(steps[:3], axis=0), np.linalg.norm(steps[3:], axis=0)])
    leaps = np.any([size > POSE_JUMP_RATIO * _largest_around(size, reach) for size in sizes], axis=0)
    pose_leaps = maximum_filter1d(leaps, 2 * POSE_SLACK + 1)
    by_both = (change > FAINT_CUT_RATIO * nearby) & (coherence < SHAKEN_COHERENCE) & pose_leaps
    by_picture = (change > CLEAR_CUT_RATIO * nearby) & (coherence < MIN_COHERENCE) & is_lone
    return has_neighbours & (change > CUT_LEVELS) & np.where(np.isfinite(steps).any(axis=0), by_both, by_picture)


def _largest_around(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest of the `reach` values on either side of each."""
    ahead = maximum_filter1d(np.pad(values, reach), reach, origin=-(reach // 2))  # over [k − reach, k)
    return np.maximum(ahead[: len(values)], ahead[reach + 1 :][: len(values)])
