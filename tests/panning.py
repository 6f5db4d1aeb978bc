"""Short sessions that need no game engine: a camera pans across a seeded wall of tiles."""

from fractions import Fraction

import numpy as np

from tests.recorder.capture import Capture

DEGREES_A_PIXEL = 0.6


def panning(name, title="Tiles", seed=0, frames=120, fps=30, size=(160, 90), input_lag=0):
    rng, (width, height), tile = np.random.default_rng(seed), size, max(size[0] // 12, 2)
    mouse = np.rint(np.convolve(rng.normal(0, 3, frames + 3), [0.4, 0.6, 0.4, 0.2], "valid")).astype(int)
    left = np.concatenate([[0], np.cumsum(mouse[:-1])])
    rows, columns = np.arange(height)[:, None] // tile, (left[:, None, None] + np.arange(width)) // tile % 64
    logged = np.roll(mouse, input_lag)
    return Capture(
        name=name,
        title=title,
        fps=Fraction(fps),
        rgb=(rng.integers(30, 255, (height, 64, 1)) * rng.uniform(0.5, 1, 3)).astype(np.uint8)[rows, columns],
        depth_m=np.exp(rng.uniform(0, 3.5, (height, 64)))[rows, columns],
        position_m=np.zeros((frames, 3)),
        yaw_deg=-DEGREES_A_PIXEL * left,
        pitch_deg=np.zeros(frames),
        mouse=np.column_stack([logged, np.zeros(frames, int)]),
        keys=[{"W"} if 10 <= frame % 40 < 25 else set() for frame in range(frames)],
        buttons=[set() for _ in range(frames)],
        taps=[set() for _ in range(frames)],
        health=np.full(frames, 100.0),
    )
