"""Take out of any layout's logs what cannot be true. It becomes null, and a finding names it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.axes import MAX_ANGLE_DEG
from gamerec_platform.layouts.input_events import GAMEPAD, UNKNOWN, covering
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.model.columns import spanned
from gamerec_platform.model.findings import Code
from gamerec_platform.model.recording import PAD_TYPES, Clock, Device, InputLog, Intrinsics, PoseLog
from gamerec_platform.model.schemas import POSE_COLUMNS, REAL
from gamerec_platform.steps.streams.key_names import KEY_TYPES, by_their_places, key_events, with_their_releases

DEVICE_TYPES: dict[Device, tuple[str, ...]] = {
    "keys": KEY_TYPES,
    "buttons": ("button_down", "button_up"),
    "motion": ("mouse_move",),
    "scroll": ("scroll",),
    "pad": PAD_TYPES,
}
AXES = ("dx", "dy")
FEW_EVENTS = 3  # fewer may be strays, and say nothing of a log as a whole
GAMEPAD_KEYS = r"^(GAMEPAD|JOYSTICK|VK(19[5-9]|20\d|21[0-8])$)"  # as engines and Windows name a pad's buttons
UNKNOWN_SHARE = 0.05
OUTSIDE_S = 1.0  # loggers start and stop a little before and after their videos
JUMP_S = 10.0  # a shorter jump past the video's end needs the picture to tell it from a logger that ran on
# Counts in one event. A fast flick at a high DPI reaches some thousands.
USUAL_COUNTS, OF_BUSY_COUNTS, MAX_COUNTS = 10_000, 100, 1_000_000
REPEAT_GAP_S = 0.001  # no finger lifts and presses again this fast
REPEAT_AFTER_S, REPEAT_EVERY_S = 0.15, 0.11  # the shortest delay and the slowest rate of auto-repeat
SURE_REPEATS = 6  # in a row, to show that a log with no clock of its own sends them
PAD_OVERSHOOT = 0.05  # a worn stick reaches a little past its end
MAX_POSITION, MAX_LENS_PIXELS = 1e12, 1e6


def screen_input(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    for screen in (
        _unread,
        _outside,
        _unnamed,
        _counts,
        _pad_ranges,
        by_their_places,
        with_their_releases,
        _false_releases,
    ):
        log = screen(files, log, clock)
    return log


def _is(log: InputLog, *types: str) -> np.ndarray:
    return log.events.is_in("type", types)


def _unread(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    """Next to input that we do not read, a device that says nothing may not have been the one in use."""
    names = log.events.distinct("key")
    pad_keys = names.filter(pc.match_substring_regex(names, GAMEPAD_KEYS))
    is_pad = _is(log, GAMEPAD) | log.events.is_in("key", pad_keys)
    is_unread = is_pad | _is(log, UNKNOWN)
    if not is_unread.any():
        return log
    frames, read = log.events.numbers("frame"), replace(log, events=log.events.filter(~is_unread))
    silent = [device for device, types in DEVICE_TYPES.items() if not _is(read, *types).any()]
    if is_pad.sum() < FEW_EVENTS and not (is_unread.mean() > UNKNOWN_SHARE and {"keys", "motion"} & {*silent}):
        return read
    what = "a gamepad, in a form that is not read" if is_pad.any() else "types that are not read"
    files.warn(
        Code.INPUT_UNREAD, f"{is_unread.sum():,} input events are of {what}. Input is null where they may be it."
    )

    def latest(chosen: np.ndarray) -> np.ndarray:
        return np.maximum.accumulate(np.where(covering(clock, frames[chosen]), np.arange(clock.frames), -1))

    # A stick that is held sends nothing, so the pad has the game until a key or the mouse is used.
    on_pad = latest(is_pad) > latest(~is_unread)
    return read.unknown_in(on_pad).unknown_in(np.ones(clock.frames, bool), silent)


def _outside(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    times_s, end_s = log.events.numbers("t_s"), clock.edges_s[-1]
    frames = log.events.numbers("frame")
    early, late = (frames < 0) & (times_s < -OUTSIDE_S), (frames >= clock.frames) & (times_s > end_s + OUTSIDE_S)
    if not (early | late).any():
        return log
    farthest_s = max(-times_s.min(), times_s.max() - end_s)
    message = f"{(early | late).sum():,} input events lie outside the video, by up to {farthest_s:.4g} s."
    files.warn(Code.EVENTS_OUTSIDE, f"{message} They count in no frame.")
    last = int(frames.max(initial=-1, where=frames < clock.frames))
    leaps_out = late.sum() >= FEW_EVENTS and times_s[frames >= clock.frames].min() > end_s + JUMP_S
    if last >= 0 and not leaps_out:
        return log
    start = last + 1
    message = (
        f"The input's clock jumps: from {clock.edges_s[start]:.1f} s on, all of its events lie outside the video. "
        "Input is null from there."
    )
    files.warn(Code.CLOCK_JUMP, message, min(start, clock.frames - 1), clock.frames)
    return log.unknown_in(np.arange(clock.frames) >= start)


def _unnamed(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    is_unnamed = log.events.flags("key", pc.is_null)
    for device in ("keys", "buttons"):
        log = _lacking(files, log, device, is_unnamed, clock)
    return log


def _counts(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    if any(log.events.flags(axis, lambda counts: pc.greater(pc.abs(counts), USUAL_COUNTS)).any() for axis in AXES):
        log = _without_impossible_counts(files, log, clock)
    no_dx, no_dy = (log.events.flags(axis, partial(pc.is_null, nan_is_null=True)) for axis in AXES)
    return _lacking(files, _lacking(files, log, "motion", no_dx | no_dy, clock), "scroll", no_dy, clock)


def _without_impossible_counts(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    sizes = np.abs(log.events.numbers("dx"))
    np.fmax(sizes, np.abs(log.events.numbers("dy")), out=sizes)
    busy = np.quantile(sizes[sizes > 0], 0.9, method="lower", overwrite_input=True)
    if not (places := np.flatnonzero(sizes > np.clip(OF_BUSY_COUNTS * busy, USUAL_COUNTS, MAX_COUNTS))).size:
        return log
    own = log.events.rows(places)
    frames = own["frame"].to_numpy().clip(0, clock.frames - 1)
    message = (
        f"{len(frames):,} mouse events hold an impossible number, such as {sizes[places[0]]:.6g} counts at "
        f"frame {frames[0]}. The counts of those frames are null."
    )
    files.warn(Code.IMPOSSIBLE_NUMBER, message, int(frames[0]), int(frames[-1]) + 1)
    return replace(log, events=log.events.with_rows(places, _with(own, dict.fromkeys(AXES, pa.nulls(len(own), REAL)))))


def _pad_ranges(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    """Values in a driver's own units, such as ±32767, are not guessed at."""
    if not (places := np.flatnonzero(_is(log, "pad_axis"))).size:
        return log
    axes = log.events.rows(places)
    values, is_trigger = axes["dx"].to_numpy(), pc.ends_with(axes["key"], "TRIGGER").fill_null(False)
    inside = values.clip(np.where(is_trigger, 0, -1), 1)
    beyond = np.abs(values - inside) > PAD_OVERSHOOT
    log = replace(log, events=log.events.with_rows(places, _with(axes, {"dx": pa.array(inside, from_pandas=True)})))
    if not beyond.any():
        return log
    is_often = beyond.sum() >= max(FEW_EVENTS, UNKNOWN_SHARE * len(axes))
    message = (
        f"{beyond.sum():,} values of a gamepad lie outside −1 to 1, or 0 to 1 for a trigger, such as "
        f"{values[beyond][0]:.6g}. The gamepad is null {'throughout' if is_often else 'until each is replaced'}. "
        "A mapping gives other ranges as `stick_range` and `trigger_range`."
    )
    files.warn(Code.INPUT_UNREAD if is_often else Code.IMPOSSIBLE_NUMBER, message)
    frames, unknown = axes["frame"].to_numpy(), np.full(clock.frames, is_often)
    for name in pc.unique(axes["key"].filter(beyond)):
        own = np.flatnonzero(pc.equal(axes["key"], name).fill_null(False))
        starts, ends = (
            frames[own].clip(0, clock.frames),
            np.append(frames[own][1:] + 1, clock.frames).clip(0, clock.frames),
        )
        unknown[spanned(starts[beyond[own]], ends[beyond[own]])] = True
    return log.unknown_in(unknown, ["pad"])


def _lacking(files: LogFiles, log: InputLog, device: Device, lacks: np.ndarray, clock: Clock) -> InputLog:
    """Events that do not say what happened leave their frames unknown. Where most are so, all frames are."""
    own = _is(log, *DEVICE_TYPES[device])
    if not (count := (own & lacks).sum()):
        return log
    if device != "scroll" and count >= FEW_EVENTS and count > own.sum() / 2:
        files.warn(
            Code.INPUT_UNREAD, f"{count:,} of the {own.sum():,} events for {device} cannot be read, so it is null."
        )
        return log.unknown_in(np.ones(clock.frames, bool), [device])
    if not any(
        finding.code in (Code.FIELD_MISSING, Code.NOT_A_NUMBER, Code.IMPOSSIBLE_NUMBER) for finding in files.findings
    ):
        files.warn(Code.FIELD_MISSING, f"{count:,} events for {device} have no value. It is null in their frames.")
    return log.unknown_in(covering(clock, log.events.numbers("frame")[own & lacks]), [device])


def _false_releases(files: LogFiles, log: InputLog, clock: Clock) -> InputLog:
    """X11 and some drivers send auto-repeat as a release and a press at one moment."""
    places, in_time = key_events(log)
    order = pc.sort_indices(in_time["key"]).to_numpy()  # each key's history in turn
    own = in_time.take(order)
    times_s, frames, is_down = (
        own["t_s"].to_numpy(),
        own["frame"].to_numpy(),
        np.asarray(pc.equal(own["type"], "key_down")),
    )
    keys = own["key"].combine_chunks().dictionary_encode().indices.to_numpy()
    ups = np.flatnonzero(~is_down[:-1] & is_down[1:] & (np.diff(keys) == 0) & (np.diff(times_s) < REPEAT_GAP_S))
    # Auto-repeat begins once a key has been held for a while, and comes as a train.
    begins = (np.diff(ups, prepend=-9) != 2) | (
        np.diff(times_s[ups], prepend=-np.inf) > max(REPEAT_EVERY_S, 1.5 / clock.fps)
    )
    train, firsts = np.cumsum(begins) - 1, ups[begins]
    lengths = np.bincount(train, minlength=len(firsts))
    was_held = (
        (firsts == 0) | (keys[firsts - 1] != keys[firsts]) | (times_s[firsts] - times_s[firsts - 1] >= REPEAT_AFTER_S)
    )
    # Where a log knows only frames, a quick second press looks the same, so it takes a long train to be sure.
    is_sure = not np.array_equal(times_s, clock.time_of(frames)) or (lengths >= SURE_REPEATS).any()
    ups = ups[(was_held | (lengths >= FEW_EVENTS))[train] & is_sure]
    if not ups.size:
        return log
    message = f"{len(ups):,} releases of a key are followed at once by its press. That is auto-repeat: the key is held."
    files.warn(Code.FALSE_RELEASES, message)
    is_repeat, is_kept = np.zeros(len(own), bool), np.ones(len(log.events), bool)
    is_repeat[order[ups + 1]], is_kept[places[order[ups]]] = True, False
    marked = _with(in_time, {"repeat": pc.or_(in_time["repeat"].fill_null(False), pa.array(is_repeat))})
    return replace(log, events=log.events.with_rows(places, marked).filter(is_kept))


def _with(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


def screen_pose(files: LogFiles, pose: PoseLog) -> PoseLog:
    sizes = np.abs(np.column_stack([pose.rows[name].to_numpy() for name in POSE_COLUMNS]))
    if not (impossible := (sizes > np.repeat([MAX_POSITION, MAX_ANGLE_DEG], 3)).any(axis=1)).any():
        return pose
    frames = pose.rows["frame"].to_numpy()[impossible].clip(0)
    message = (
        f"{len(frames):,} poses hold an impossible number, such as {np.nanmax(sizes[impossible][0]):.6g} at frame "
        f"{frames[0]}. They are null."
    )
    files.warn(Code.IMPOSSIBLE_NUMBER, message, int(frames.min()), int(frames.max()) + 1)
    return replace(pose, rows=pose.rows.filter(~impossible))


def screen_lens(files: LogFiles, lens: Intrinsics) -> Intrinsics | None:
    lengths = [length for length in (lens.fx, lens.fy, lens.width, lens.height) if length is not None]
    if min(lengths) > 0 and max(*lengths, abs(lens.cx), abs(lens.cy)) <= MAX_LENS_PIXELS:
        return lens
    files.warn(Code.IMPOSSIBLE_NUMBER, f"The intrinsics hold an impossible number, and are null: {lens}.")
    return None
