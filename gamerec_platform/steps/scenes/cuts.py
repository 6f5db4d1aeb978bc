"""The frames that do not follow from the one before."""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import MOUSE_COLUMNS, column, largest_around, logged_poses, pose_steps
from gamerec_platform.steps import tuning
from gamerec_platform.steps.tracks import Tracks

SURVIVING_SHARE = 0.25  # More of the tracked points outlive a flash or a quick turn, and fewer outlive a cut.
FEWEST_POINTS = 6  # The fate of fewer points tells nothing.
LEAP_RATIO = 3.0  # A step is a leap if it is so many times as large as those around it, and as a brisk one.
LONE_S = 1.0  # A flash ends and an animation comes round again, so each has another jump within this long.


def cut_frames(picture: pa.Table, tracks: Tracks, rows: pa.Table, fps: float) -> np.ndarray:
    """The tracker evens out contrast, so it keeps its hold when only the light changes."""
    frames, reach = len(picture), max(2, round(tuning.NEARBY_S * fps))
    change, coherence = (np.nan_to_num(column(picture, name, frames)) for name in ("change", "coherence"))
    survivors, beside = _survivors(tracks, frames), largest_around(change, 1)
    is_lost = (coherence < tuning.SHAKEN_COHERENCE) & ~(survivors > SURVIVING_SHARE)
    is_jump = (change > tuning.CUT_LEVELS) & (change > tuning.JUMP_RATIO * beside)

    def leaps(steps: np.ndarray, reach: int) -> np.ndarray:
        sizes = np.roll(np.nan_to_num(np.linalg.norm(steps, axis=0)), 1)  # Element k now leads to frame k.
        brisk = np.quantile(sizes[sizes > 0], 0.9) if sizes.any() else 0
        return sizes > LEAP_RATIO * np.maximum(largest_around(sizes, reach) if reach else 0, brisk)

    steps = pose_steps(logged_poses(rows, frames))
    flicks = leaps(np.array([column(rows, name, frames) for name in MOUSE_COLUMNS[:2]]), 0)
    is_flicked = flicks | largest_around(flicks, reach)  # A turn that the hand made is no cut, however sudden.
    moves_off = leaps(steps[:3], reach) | (
        leaps(steps[3:], reach) & ~is_flicked & (is_lost | largest_around(is_lost, 1))
    )
    by_both = is_jump & (moves_off | largest_around(moves_off, 1))  # A tolerated pose may be a frame off.
    by_both |= moves_off & is_lost & (change > tuning.CUT_LEVELS) & ~largest_around(is_jump, 1)

    excess, before = (change - beside).clip(0), np.roll(largest_around(change, 1), 2)
    is_lone = largest_around(excess, max(2, round(LONE_S * fps))) < excess / 2
    is_stark = change > tuning.STARK_RATIO * np.maximum(before, np.roll(change, 2))
    starts_off = (change > 2 * LEAP_RATIO * before) & (np.roll(change, -1) > tuning.CUT_LEVELS)  # As after a respawn.
    by_picture = is_jump & is_stark & is_lost & (is_lone | starts_off) & ~is_flicked
    known = np.isfinite(column(picture, "change", frames))
    has_neighbours = np.roll(known, 1) & np.roll(known, -1)
    return has_neighbours & np.where(np.roll(np.isfinite(steps).any(axis=0), 1), by_both, by_picture)


def _survivors(tracks: Tracks, frames: int) -> np.ndarray:
    """The share of the points that were followed into each frame, or NaN."""
    alive = tracks.alive
    shares = np.where(alive[:, :-1] >= FEWEST_POINTS, alive[:, 1:] / alive[:, :-1].clip(1), np.nan)
    return np.append(np.nan, np.repeat(shares, np.diff(tracks.offsets), axis=1))[:frames]
