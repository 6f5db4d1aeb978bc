"""Flag the frames that an export may want to leave out: duplicate, black, idle, or just after a pause."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import (
    BUTTON_COLUMNS,
    KEY_COLUMNS,
    MOUSE_COLUMNS,
    PAUSE_S,
    column,
    flattened,
    logged_poses,
    pose_steps,
    pushes,
    runs,
    spanned,
)
from gamerec_platform.model.findings import MAX_FINDINGS_A_KIND, Code, Finding, Severity
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import PAD_PRESSES
from gamerec_platform.model.wording import counted
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.signals import spread_over_repeats

EASING = 0.75  # A step that is slower than this share of its neighbour is a real change of speed.
LONE_DIP = 0.5  # A lone frame whose speed and change are both below this share of its neighbours' is a repeat.
HELD_DIP = 0.9  # Frames at which the pose repeats are repeats if they change by less than this share, on average.
HELD_FRAMES = 5  # It takes so many of them to tell.
ROUNDING = 0.01  # A pose that changes by less has not moved.
MANY_DUPLICATES = 0.05  # A larger share of repeats is worth a warning.
IDLE_PX = 0.05  # The picture of a camera at rest moves by less in a frame.
IDLE_S = 5  # A shorter rest is part of the play.
BLACK_S = 1  # A shorter black picture gets no finding.


def missed_frames(picture: pa.Table, poses: np.ndarray) -> np.ndarray:
    """The repeats that interrupt a camera at full speed. Into and out of a rest of its own, it eases."""
    frames = len(picture)
    repeats = column(picture, "is_duplicate", frames) == 1
    speed = np.sqrt(sum(column(picture, name, frames) ** 2 for name in ("shift_x", "shift_y", "zoom")))
    pace = np.append(spread_over_repeats(speed, repeats), np.nan)
    starts, ends = runs(repeats[:-1]).T
    is_tracked = column(picture, "coherence", frames)[ends] >= tuning.MIN_COHERENCE  # a blinking lamp is not
    slows, gathers = speed[starts - 1] < EASING * pace[starts - 2], speed[ends] < EASING * pace[ends + 1]
    catches_up = EASING * speed[ends] > np.fmax(pace[starts - 1], pace[ends + 1])
    is_missed = is_tracked & (catches_up | ~(slows | gathers))
    is_lone = _lone_dips(picture, speed) | _held_with_the_pose(column(picture, "change", frames), poses)
    return is_lone | np.isin(np.arange(frames), spanned(starts[is_missed], ends[is_missed]))


def _lone_dips(picture: pa.Table, speed: np.ndarray) -> np.ndarray:
    """An encoder blends a repeated frame with the next, so that it only seems slower."""
    change, coherence = (column(picture, name, len(picture)) for name in ("change", "coherence"))
    dips = [values < LONE_DIP * _lesser_neighbour(values) for values in (speed, change)]
    is_tracked = (_lesser_neighbour(coherence) >= tuning.SHAKEN_COHERENCE) & (_lesser_neighbour(speed) > IDLE_PX)
    found = dips[0] & dips[1] & is_tracked
    return found & (found.sum() > MANY_DUPLICATES * is_tracked.sum())  # a few are stumbles of the camera's own


def _held_with_the_pose(change: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """A game that draws no new frame logs no new pose. Nor does a slow logger, but then the picture goes on as ever."""
    size = np.roll(np.abs(pose_steps(poses)).sum(axis=0), 1)
    held = (size == 0) & (_lesser_neighbour(size) > ROUNDING)
    around = (np.roll(change, 1) + np.roll(change, -1)) / 2
    known = held & (around > 0) & np.isfinite(change)
    return held & (known.sum() >= HELD_FRAMES and np.mean(change[known] / around[known]) < HELD_DIP)


def _lesser_neighbour(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, 1, constant_values=np.nan)
    return np.minimum(padded[:-2], padded[2:])


ALT_KEYS, SYSTEM_KEYS = ("ALT", "LALT", "RALT"), ("WIN", "LWIN", "RWIN")


def flag_frames(picture: pa.Table, rows: pa.Table, cuts: np.ndarray, clock: Clock, has_constant_rate: bool) -> pa.Table:
    """The first two flags are null for frames that a quick audit did not decode."""
    idle = np.zeros(clock.frames, bool)
    stretches = _lasting(_resting(picture) & ~_has_input(rows), IDLE_S, clock)
    idle[spanned(*stretches.T)] = True
    pauses = np.asarray(rows["follows_pause"]) | cuts | _switches_away(rows)
    if has_constant_rate:
        pauses[1:] |= np.diff(clock.edges_s[:-1]) > PAUSE_S + 1 / clock.fps
    missed = pa.array(
        missed_frames(picture, logged_poses(rows, len(picture))), mask=np.asarray(picture["is_duplicate"].is_null())
    )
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
    resting = np.asarray(picture["is_still"].fill_null(False)) | (motion < IDLE_PX)
    resting[:1] = resting[1:2].all()  # frame 0 has no frame before it to differ from
    return resting


def _has_input(rows: pa.Table) -> np.ndarray:
    amounts = [pc.list_value_length(rows[name]) for name in (*KEY_COLUMNS, *BUTTON_COLUMNS, *PAD_PRESSES)]
    amounts.append(pc.list_value_length(pushes(rows)))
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
        message = f"The picture before is repeated in {counted(len(repeats), 'frame')} ({share:.1%})."
        yield Finding(severity, Code.DUPLICATE_FRAMES, message, int(repeats[0]), int(repeats[-1]) + 1)
    black = _lasting(flagged("is_black"), BLACK_S, clock)
    yield from each(black, "info", Code.BLACK_STRETCH, "The picture is black for {length:.1f} s from {start:.1f} s.")
    zoom = "The lens is not the declared one for {length:.1f} s from {start:.1f} s, as behind a scope."
    yield from each(runs(flagged("is_zoomed")), "info", Code.ZOOM, zoom)
    yield from each(
        runs(flagged("is_idle")), "info", Code.IDLE_STRETCH, "The player is idle for {length:.1f} s from {start:.1f} s."
    )
    pause = "Time may be missing at {start:.1f} s: the picture or the clock jumps, or the player switches away."
    yield from each(runs(flagged("follows_pause")), "info", Code.SUSPECTED_PAUSE, pause)
