"""What the input would make of the camera's motion, through a short fitted response, whatever its keys are named."""

import math
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import column, flattened
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.steps.audit.lag.scoring import changes, spectra
from gamerec_platform.steps.audit.lag.signals import Channel, Motion, Speed, Timeline


class Response(NamedTuple):
    """How a log becomes the camera's motion."""

    delays: tuple[float, ...] = ()  # The time constants of easings in a row, in seconds.
    jitter: float = 0  # Smoothing over so many frames removes the log's own noise, and delays nothing.

    def spectrum(self, size: int, fps: float) -> np.ndarray:
        angles = 2 * np.pi * np.fft.rfftfreq(size)
        spectrum = np.exp(-((angles * self.jitter) ** 2) / 2).astype(np.complex64)
        for keep in (np.exp(-1 / (delay * fps)) for delay in self.delays if delay):
            spectrum *= (1 - keep) / (1 - keep * np.exp(-1j * angles))
        return spectrum

    def applied(self, speed: Speed, timeline: Timeline) -> Speed:
        if not any((*self.delays, self.jitter)):
            return speed
        ahead = math.ceil(3 * self.jitter)
        kernel = np.roll(np.fft.irfft(self.spectrum(4 * timeline.reach, timeline.fps)), ahead)
        eased = np.convolve(np.nan_to_num(speed.values), kernel)[ahead:][: len(speed.values)]
        return Speed(np.where(np.isnan(speed.values), np.nan, eased), speed.noise * float(kernel.max()))


def mouse_speeds(rows: pa.Table, timeline: Timeline) -> list[Speed]:
    """Left and up. Its smallest usual step is its unit."""
    moves = -np.stack([column(rows, name, timeline.frames) for name in ("mouse_dx", "mouse_dy")])
    sizes = np.abs(moves[np.nan_to_num(moves) != 0])
    return (
        [Speed(axis, timeline.options.mouse_noise * float(np.percentile(sizes, 2))) for axis in moves]
        if sizes.size
        else []
    )


def stick_speeds(rows: pa.Table, timeline: Timeline) -> list[Speed]:
    """The right stick, left and up. It sets a rate of turn, as a row's mouse counts do."""
    pushed = np.stack([-column(rows, "right_stick_x", timeline.frames), column(rows, "right_stick_y", timeline.frames)])
    return [Speed(axis, timeline.options.stick_noise) for axis in pushed] if np.nan_to_num(pushed).any() else []


def key_speeds(rows: pa.Table, timeline: Timeline) -> list[Speed]:
    """For each of the keys that change most often, whether it is held; and the other axes of a gamepad."""
    frames = timeline.frames
    pressed = [flattened(rows[name][:frames]) for name in ("keys", "pad_buttons") if name in rows.column_names]
    places = np.concatenate([own for own, _ in pressed])
    names = pa.concat_arrays([own.cast(pa.string()).combine_chunks() for _, own in pressed])
    codes = pc.index_in(names, distinct := pc.unique(names)).to_numpy()
    order = np.lexsort((places, codes))
    is_press = np.diff(codes[order].astype(np.int64) * (frames + 1) + places[order], prepend=-2) != 1
    busiest = np.argsort(-np.bincount(codes[order][is_press], minlength=len(distinct)), kind="stable")[
        : timeline.options.most_keys
    ]
    held = [np.isin(np.arange(frames), places[codes == code]) * 1.0 for code in busiest]
    axes = (
        np.nan_to_num(column(rows, name, timeline.frames)) for name in PAD_AXES if not name.startswith("right_stick")
    )
    return [Speed(values, timeline.options.key_noise) for values in (*held, *filter(np.any, axes))]


def turn_channels(axes: list[Speed], views: list[Motion], timeline: Timeline, is_linear: bool) -> list[Channel]:
    """Of a mouse, or of a stick, which most games pass through a curve."""
    if not axes:
        return []
    seen = [speed for view in views for speed in view[:2]]
    paired = np.tile(np.eye(2), (len(views), 1))
    response, _ = _best_response(seen, axes, timeline, paired, timeline.options.jitter_frames)
    return [Channel(own, response.applied(axes[k % 2], timeline), is_turn=is_linear) for k, own in enumerate(seen)]


def key_channels(keys: list[Speed], views: list[Motion], timeline: Timeline) -> list[Channel]:
    """Each motion of the view, beside the sum of the keys that go with it."""
    if not keys:
        return []
    seen = list({id(speed): speed for view in views for speed in view}.values())
    response, gains = _best_response(seen, keys, timeline, np.ones((len(seen), len(keys))))
    pushes = gains @ np.array([key.values for key in keys])
    return [
        Channel(own, response.applied(Speed(push / np.abs(push).max(), timeline.options.key_noise), timeline))
        for own, push in zip(seen, pushes, strict=True)
        if push.any()
    ]


def _best_response(
    seen: list[Speed], logged: list[Speed], timeline: Timeline, paired: np.ndarray, jitters: tuple[float, ...] = (0,)
) -> tuple[Response, np.ndarray]:
    """Return the response that explains most at any one lag, and each pair's gain there, or 0 if it may be chance.

    An easing removes jitter too. Without `jitters` to compete with it, its delay would make a noisy log seem late.
    """
    length = min(timeline.frames, round(timeline.options.response_s * timeline.fps))
    ours, theirs = (np.array([changes(speed, timeline) for speed in side]) for side in (seen, logged))
    activity = np.append(0, np.cumsum(np.count_nonzero(theirs, axis=0)))
    start = int(np.argmax(activity[length:] - activity[:-length]))  # the busiest stretch is enough for so few numbers
    moved = np.roll(ours, timeline.centre, axis=1)
    ours, theirs = spectra(moved[:, start : start + length], timeline), spectra(theirs[:, start:][:, :length], timeline)
    size, best = 2 * (ours.shape[1] - 1), (0.0, Response(), np.zeros_like(paired))
    rows, columns = np.nonzero(paired)
    for delays, jitter in product(combinations_with_replacement(timeline.options.easing_s, 2), jitters):
        response = Response(delays, jitter)
        eased = theirs * response.spectrum(size, timeline.fps)
        norms = np.linalg.norm(eased, axis=1) + 1e-9
        everywhere = np.fft.irfft(ours.conj()[rows] * (eased / norms[:, None])[columns])
        r = np.roll(everywhere, timeline.reach, axis=1)[:, : len(timeline.lags)]
        # The smoothing stands in for both easings, so it costs as much as the two.
        explained = (r * r).sum(axis=0) * timeline.options.plainer ** np.count_nonzero((*delays, jitter, jitter))
        if explained.max() > best[0]:
            found, gains = r[:, explained.argmax()], np.zeros_like(paired)
            is_sure = np.abs(found) > timeline.options.sure_sigmas * everywhere.std(axis=1)
            energy = np.array([np.linalg.norm(np.diff(speed.values[start:][:length])) for speed in logged])
            gains[rows, columns] = found * is_sure / (np.nan_to_num(energy) * norms + 1e-9)[columns]
            best = explained.max(), response, gains
    return best[1:]
