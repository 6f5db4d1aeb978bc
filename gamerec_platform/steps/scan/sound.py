"""The evidence in the sound: for every 5 ms, how loud it is and how sharply something new begins."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from gamerec_platform.media.sound import CHANNELS, SAMPLE, SAMPLE_RATE
from gamerec_platform.steps.stored import SOUND_TICKS_A_SECOND, in_parts

TICK = SAMPLE_RATE // SOUND_TICKS_A_SECOND
BATCH_SAMPLES = 2 * SAMPLE_RATE
BAND_STARTS = np.array([1, 2, 4, 7, 12, 20, 33, 55, 90])  # These are in steps of 200 Hz, and the last ends the bands.
FULL_SCALE, CLIPPED_FROM, CLIPPED_SAMPLES = 32768, 32700, 4
QUIET_POWER = 1e-6  # A sound that is 60 dB below full scale is no onset, however still it was before.
RECENT_TICKS = 6
WINDOW = np.hanning(TICK).astype(np.float32) / np.float32(FULL_SCALE * TICK / 4)


class SoundLog:
    """One file's sound. Pieces come in order, with or without gaps."""

    def __init__(self) -> None:
        self._waiting = [np.zeros((0, CHANNELS), SAMPLE)]
        self._start = self._end = 0
        self._runs: list[tuple[int, np.ndarray]] = []

    def add(self, offset: int, samples: np.ndarray) -> None:
        if offset != self._end or self._end - self._start >= BATCH_SAMPLES:
            self._measure()
        if offset != self._end:
            self._waiting, self._start = [samples[:0]], offset
        self._waiting.append(samples)
        self._end = offset + len(samples)

    def runs(self) -> list[tuple[int, np.ndarray]]:
        """Return each run's first tick and its rows: the power in each band, the peak, and the clipped samples."""
        self._measure()
        return self._runs

    def _measure(self) -> None:
        first, end = -(-self._start // TICK), self._end // TICK
        if end <= first:
            return
        samples = np.concatenate(self._waiting)[first * TICK - self._start :]
        ticks = samples[: (end - first) * TICK].reshape(end - first, TICK, CHANNELS).astype(np.float32)
        spectrum = np.fft.rfft((ticks[..., 0] + ticks[..., 1]) * (WINDOW / 2))
        power = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, BAND_STARTS, axis=1)[:, :-1]
        sizes = np.abs(ticks).reshape(len(ticks), -1)
        rows = np.column_stack([power, sizes.max(axis=1), (sizes >= CLIPPED_FROM).sum(axis=1)])
        self._runs.append((first, rows.astype(np.float32)))
        self._waiting, self._start = [samples[(end - first) * TICK :]], end * TICK


def sound_table(logs: Iterable[tuple[float, float, SoundLog]], length_s: float) -> pa.Table:
    """Return a row for each tick of the session, from each file's start, end and log. Unheard ticks are null."""
    rows = np.full((int(length_s * SOUND_TICKS_A_SECOND), len(BAND_STARTS) + 1), np.nan, np.float32)
    for start_s, end_s, log in logs:
        own = rows[round(start_s * SOUND_TICKS_A_SECOND) : round(end_s * SOUND_TICKS_A_SECOND)]
        for first, run in log.runs():
            inside = run[max(-first, 0) : max(len(own) - first, 0)]
            own[max(first, 0) :][: len(inside)] = inside
    is_unheard = np.isnan(rows[:, -1])
    below_db = -20 * np.log10(np.nan_to_num(rows[:, -2]).clip(0.5) / FULL_SCALE)
    return pa.table(
        {
            "onset": pa.array(_onsets(rows[:, :-2]), mask=is_unheard),
            "below_db": pa.array(below_db.round().astype(np.uint8), mask=is_unheard),
            "is_clipped": pa.array(rows[:, -1] >= CLIPPED_SAMPLES, mask=is_unheard),
        }
    )


def _onsets(power: np.ndarray) -> np.ndarray:
    """Return how far the bands rise above their loudest of the last 30 ms, on average, in quarters of a decibel."""
    onsets = np.zeros(len(power), np.uint8)
    for part in in_parts(len(power) - RECENT_TICKS - 1, 1 << 16):
        own = power[part.start : part.stop + RECENT_TICKS + 1] + QUIET_POWER
        count = part.stop - part.start
        recent = np.max([own[back:][:count] for back in range(RECENT_TICKS)], axis=0)
        coming = (own[RECENT_TICKS:-1] + own[RECENT_TICKS + 1 :]) / 2
        rise_db = np.nan_to_num(10 * np.log10(coming / recent)).clip(0).mean(axis=1)
        onsets[RECENT_TICKS:][part] = (4 * rise_db).round().clip(max=255)
    return onsets
