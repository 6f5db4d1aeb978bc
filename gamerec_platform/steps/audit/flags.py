"""Flag the frames that an export may want to leave out: duplicate, black, idle, or just after a pause."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import BUTTON_COLUMNS, KEY_COLUMNS, MOUSE_COLUMNS, PAUSE_S, flattened, runs, spanned
from gamerec_platform.model.findings import Code, Finding, Severity
from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.audit.lag.signals import MIN_COHERENCE, column, pose_steps, spread_over_repeats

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
    pose_leaps = leaps | _largest_around(leaps, POSE_SLACK)
    by_both = (change > FAINT_CUT_RATIO * nearby) & (coherence < SHAKEN_COHERENCE) & pose_leaps
    by_picture = (change > CLEAR_CUT_RATIO * nearby) & (coherence < MIN_COHERENCE) & is_lone
    return has_neighbours & (change > CUT_LEVELS) & np.where(np.isfinite(steps).any(axis=0), by_both, by_picture)


def _largest_around(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest of the `reach` values on either side of each."""
    from scipy.ndimage import maximum_filter1d  # slow to import, and most commands audit nothing

    ahead = maximum_filter1d(np.pad(values, reach), reach, origin=-(reach // 2))  # over [k − reach, k)
    return np.maximum(ahead[: len(values)], ahead[reach + 1 :][: len(values)])


IDLE_S = 5
BLACK_S = 1
RESTING_PIXELS = 0.05  # of camera motion a frame, in the evidence's thumbnail
MANY_DUPLICATES = 0.05
MAX_FINDINGS_A_KIND = 20
ALT_KEYS, SYSTEM_KEYS = ("ALT", "LALT", "RALT"), ("WIN", "LWIN", "RWIN")


def flag_frames(picture: pa.Table, rows: pa.Table, clock: Clock, has_constant_rate: bool) -> pa.Table:
    """The first two flags are null for frames that a quick audit did not decode."""
    idle = np.zeros(clock.frames, bool)
    stretches = _lasting(_resting(picture) & ~_has_input(rows), IDLE_S, clock)
    idle[spanned(*stretches.T)] = True
    pauses = np.asarray(rows["follows_pause"]) | cuts(picture, rows, clock.fps) | _switches_away(rows)
    if has_constant_rate:
        pauses[1:] |= np.diff(clock.edges_s[:-1]) > PAUSE_S + 1 / clock.fps
    missed = pa.array(missed_frames(picture), mask=np.asarray(picture["is_duplicate"].is_null()))
    return pa.table(
        {
            "is_duplicate": pc.or_kleene(missed, rows["is_duplicate"]),
            "is_black": picture["is_black"],
            "is_idle": idle,
            "follows_pause": pauses,
        }
    )


def _resting(picture: pa.Table) -> np.ndarray:
    """Leaves and water move even while the player is away, so it is the camera that has to rest."""
    motion = sum(np.abs(picture[name].to_numpy()) for name in ("shift_x", "shift_y", "zoom"))
    resting = np.asarray(picture["is_still"].fill_null(False)) | (motion < RESTING_PIXELS)
    resting[:1] = resting[1:2].all()  # frame 0 has no frame before it to differ from
    return resting


def _has_input(rows: pa.Table) -> np.ndarray:
    amounts = [pc.list_value_length(rows[name]) for name in (*KEY_COLUMNS, *BUTTON_COLUMNS)]
    return np.any(
        [amount.fill_null(0).to_numpy() != 0 for amount in (*amounts, *(rows[n] for n in MOUSE_COLUMNS))], axis=0
    )


def _switches_away(rows: pa.Table) -> np.ndarray:
    """The frame after Alt-Tab or the Windows key, where a recorder that logs no focus may have stopped."""

    def has(column: str, names: tuple[str, ...]) -> np.ndarray:
        frames, keys = flattened(rows[column])
        return np.isin(np.arange(len(rows)), frames[np.asarray(pc.is_in(keys, pa.array(names)))])

    alt = has("keys", ALT_KEYS) | has("keys_up", ALT_KEYS)
    switches = (alt & has("keys_down", ("TAB",))) | has("keys_down", SYSTEM_KEYS)
    return np.append(False, switches)[: len(rows)]


def _lasting(flags: np.ndarray, seconds: float, clock: Clock) -> np.ndarray:
    stretches = runs(flags)
    return stretches[np.diff(clock.edges_s[stretches]).ravel() >= seconds - 1e-6]


def describe_flags(flags: pa.Table, clock: Clock) -> Iterator[Finding]:
    def flagged(name: str) -> np.ndarray:
        return np.asarray(flags[name].fill_null(False))

    def each(stretches: np.ndarray, severity: Severity, code: Code, what: str) -> Iterator[Finding]:
        longest = np.sort(np.argsort(-np.diff(stretches).ravel(), kind="stable")[:MAX_FINDINGS_A_KIND])
        more = f" There are {len(stretches)} such places." * (len(stretches) > len(longest))
        for start, end in stretches[longest].tolist():
            message = what.format(start=clock.edges_s[start], length=clock.edges_s[end] - clock.edges_s[start])
            yield Finding(severity, code, message + more, start, end)

    if (repeats := np.flatnonzero(flagged("is_duplicate"))).size:
        share = len(repeats) / (len(flags) - flags["is_duplicate"].null_count)
        severity: Severity = "warning" if share > MANY_DUPLICATES else "info"
        message = f"{len(repeats):,} frames ({share:.1%}) repeat the one before."
        yield Finding(severity, Code.DUPLICATE_FRAMES, message, int(repeats[0]), int(repeats[-1]) + 1)
    black = _lasting(flagged("is_black"), BLACK_S, clock)
    yield from each(black, "info", Code.BLACK_STRETCH, "The picture is black for {length:.1f} s from {start:.1f} s.")
    yield from each(
        runs(flagged("is_idle")), "info", Code.IDLE_STRETCH, "The player is idle for {length:.1f} s from {start:.1f} s."
    )
    pause = "Time may be missing at {start:.1f} s: the picture or the clock jumps, or the player switches away."
    yield from each(runs(flagged("follows_pause")), "info", Code.SUSPECTED_PAUSE, pause)
