"""The stretches of a session that add length and no play. docs/padding.md has the rules and their error rate.

A loop is padding too. It is found as any repeated footage is, from the session's traces.
"""

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column, flags_in, flattened, moving_mean, pushes, runs
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.steps.scenes.activity import DEVICES, View, count_of, steering

STAYING_S = 5.0  # For so long, an idle or stuck player goes nowhere.
PAN_S, PAN_STEADINESS = 10.0, 0.35  # In a pan, each second's speed is within this share of that of the one before.
SLOWEST_PAN = 3.0  # In degrees a second, or in pixels of a thumbnail, which are about as large.
MACRO_S = 8.0  # For so long, the input must do what it did one period before.
MACRO_RATE, SHORTEST_PERIOD_S, LONGEST_PERIOD_S = 30, 0.5, 30.0
MACRO_SLACK_S = 0.1  # A macro's timer is not exact, and nor does it keep step with the frames.
MACRO_MISS = 0.05  # What differs between two rounds, as a share of what varies within one.
KEY_MIXES = 3


def padding_kinds(frames: pa.Table, picture: pa.Table, fps: float) -> np.ndarray:
    """Return each frame's kind of padding, which is "" in play."""
    changes = count_of(frames, [f"{device}_{edge}" for device in DEVICES for edge in ("down", "up")]) > 0
    holds = (count_of(frames) > 0) | (pushes(frames).value_lengths().to_numpy() > 0)
    is_logged = np.any([np.asarray(frames[device].is_valid()) for device in DEVICES], axis=0)
    is_untouched = is_logged & ~holds & ~steering(frames, fps)
    # A keyframe, or something that walks by, can shake the picture of a camera at rest.
    stays = (moving_mean(View.of(picture, frames, fps).rests * 1.0, fps) > 0.7) & ~changes
    found = {
        "idle": np.asarray(frames["is_idle"].fill_null(False)) | _lasting(stays & is_untouched, STAYING_S * fps),
        "stuck": _lasting(stays & holds, STAYING_S * fps),
        "pan": _endless_pans(frames, picture, changes, fps),
        "macro": _macros(frames),
    }
    return np.select(list(found.values()), list(found), "")


def padding_spans(frames: pa.Table, kinds: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of PADDING_SPANS for each run of one kind."""
    starts_s = frames["t_s"].to_numpy()
    ends_s = starts_s + frames["duration_s"].to_numpy()
    starts = np.flatnonzero(np.append(True, kinds[1:] != kinds[:-1]))
    lasts, is_padding = np.append(starts[1:], len(kinds)) - 1, kinds[starts] != ""
    starts, lasts = starts[is_padding], lasts[is_padding]
    return {"kind": kinds[starts], "start_s": starts_s[starts], "end_s": ends_s[lasts]}


def _lasting(flags: np.ndarray, frames: float) -> np.ndarray:
    spans = runs(flags)
    return flags_in(len(flags), spans[np.diff(spans)[:, 0] >= frames])


def _endless_pans(frames: pa.Table, picture: pa.Table, changes: np.ndarray, fps: float) -> np.ndarray:
    """Flag where the view sweeps one way at one pace, while no key goes down or up."""
    turned = np.diff(np.unwrap(column(frames, "yaw_deg", len(frames)), period=360), prepend=np.nan)
    steps = turned if np.isfinite(turned[1:]).all() else column(picture, "shift_x", len(frames))
    second = max(round(fps), 1)
    speed = moving_mean(np.nan_to_num(steps), second) * fps
    before = np.append(speed[:second], speed)[: len(speed)]
    is_steady = (np.abs(speed) > SLOWEST_PAN) & (np.abs(speed - before) < PAN_STEADINESS * np.abs(speed))
    spans = runs(is_steady & ~changes) - [second, 0]
    return flags_in(len(frames), spans[np.diff(spans)[:, 0] >= PAN_S * fps])


def _macros(frames: pa.Table) -> np.ndarray:
    """Flag where the whole input repeats with one period. The first round counts as play."""
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

    times_s, window = frames["t_s"].to_numpy(), round(MACRO_S * MACRO_RATE)
    ticks_s = np.arange(0, times_s[-1], 1 / MACRO_RATE)
    signals = [signal for signal in _hand(frames) if np.ptp(signal)]
    if not signals or len(ticks_s) <= window:
        return np.zeros(len(frames), bool)
    hand = np.array([np.interp(ticks_s, times_s, signal) for signal in signals], np.float32)
    hand = gaussian_filter1d(hand, MACRO_SLACK_S * MACRO_RATE / 2)
    # A held key is the same at any period, so only what varies within seconds is evidence.
    varied = ((hand - uniform_filter1d(hand, 2 * MACRO_RATE)) ** 2).sum(axis=0)
    is_busy = uniform_filter1d((varied > 1e-3).astype(np.float32), window) > 0.5
    allowed = np.where(is_busy, MACRO_MISS * uniform_filter1d(varied, window), -np.inf)

    middles = np.zeros(len(ticks_s), bool)
    longest = min(round(LONGEST_PERIOD_S * MACRO_RATE), len(ticks_s) - window)
    for period in range(round(SHORTEST_PERIOD_S * MACRO_RATE), longest + 1):
        missed = ((hand[:, period:] - hand[:, :-period]) ** 2).sum(axis=0)
        # No window counts that reaches past either end.
        middles[period:] |= uniform_filter1d(missed, window, mode="constant", cval=1e3) < allowed[period:]
    is_macro = maximum_filter1d(middles, window + 1)
    return is_macro[np.minimum(np.rint(times_s * MACRO_RATE).astype(int), len(ticks_s) - 1)]


def _hand(frames: pa.Table) -> list[np.ndarray]:
    """Return the input as a few signals of about one size. Each key has its own weight in each mix of the keys."""
    mouse = np.nan_to_num([column(frames, name, len(frames)) for name in ("mouse_dx", "mouse_dy")])
    usual = np.median(np.abs(mouse[mouse != 0])) if mouse.any() else 1
    mixes = np.zeros((len(frames), KEY_MIXES))
    for number, device in enumerate(DEVICES):
        rows, names = flattened(frames[device])
        codes = pa.chunked_array(names).combine_chunks().dictionary_encode().indices.to_numpy()
        np.add.at(mixes, rows, np.random.default_rng(number).normal(size=(codes.max(initial=0) + 1, KEY_MIXES))[codes])
    sticks = np.nan_to_num([column(frames, name, len(frames)) for name in PAD_AXES])
    return [*np.arcsinh(mouse / usual), *sticks, *mixes.T / np.sqrt(KEY_MIXES)]
