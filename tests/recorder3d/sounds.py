"""What a session sounds like: the player's shots, jumps and steps, under music and other players' shots."""

import numpy as np

from tests.recorder3d.hand import DT, RATE
from tests.recorder3d.play import MARGIN_S, Play

SAMPLE_RATE = 48_000
STEP_S = 0.42


def shots(game: Play) -> np.ndarray:
    """The steps at which the weapon fires: at each press, and again at its own pace while the button is down."""
    pace, fired = round(game.spec.rng("weapon").uniform(0.09, 0.3) * RATE), [-RATE]
    for step, held in enumerate(game.held):
        if "LEFT" in held and not game.away[step] and step - fired[-1] >= pace:
            fired.append(step)
    return np.array(fired[1:], int)


def jumps(game: Play) -> np.ndarray:
    is_held = np.array(["SPACE" in held for held in game.held]) & ~game.away
    return np.flatnonzero(np.diff(is_held.astype(int), prepend=0) == 1)


def soundtrack(game: Play) -> np.ndarray:
    """Mono, from −1 to 1, for the whole play with its margins."""
    rng, length_s = game.spec.rng("sound"), len(game.held) * DT
    track = rng.normal(0, 0.003, round(length_s * SAMPLE_RATE))

    def put(times_s, sound):
        for start in np.rint(np.asarray(times_s) * SAMPLE_RATE).astype(int):
            part = track[start : start + len(sound)]
            part += sound[: len(part)]

    def burst(loudness, decay_s, smoothing):
        times = np.arange(round(5 * decay_s * SAMPLE_RATE)) / SAMPLE_RATE
        noise = np.convolve(rng.normal(0, 1, len(times)), np.ones(smoothing) / np.sqrt(smoothing), "same")
        return loudness * noise * np.exp(-times / decay_s)

    latency_s = rng.uniform(0, 0.02)  # A game mixes its sound a buffer ahead.
    put(shots(game) * DT + latency_s, burst(rng.uniform(0.08, 0.16), 0.05, 3))
    put(jumps(game) * DT + latency_s, burst(0.05, 0.04, 20))
    walks = np.array(["W" in held for held in game.held]) & ~game.away
    put([s for s in np.arange(0, length_s - DT, STEP_S) if walks[int(s * RATE)]], burst(0.02, 0.015, 30))
    for start_s in rng.uniform(0, length_s, rng.poisson(0.5 * length_s)):  # Other players fire, near and far.
        put(start_s + 0.12 * np.arange(rng.integers(1, 4)), burst(rng.uniform(0.02, 0.12), 0.05, 4))
    beat_s, times = 60 / rng.uniform(90, 140), np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    put(np.arange(0, length_s, beat_s), burst(0.04, 0.02, 2))
    for start_s in np.arange(0, length_s, beat_s / 2):
        pitch = 220 * 2 ** (rng.choice([0, 3, 5, 7, 10, 12]) / 12)
        put([start_s], 0.06 * np.sin(2 * np.pi * pitch * times) * np.exp(-times / 0.15))
    return track


def recorded(track: np.ndarray, seconds: float, late_s: float = 0, drift_s: float = 0) -> np.ndarray:
    """The part that a recorder keeps, which is `late_s` late at its start and `drift_s` more at its end."""
    times_s = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    heard_s = MARGIN_S + times_s - late_s - drift_s * times_s / seconds
    return track[np.rint(heard_s * SAMPLE_RATE).astype(int)]
