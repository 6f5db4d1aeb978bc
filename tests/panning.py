"""Short sessions that need no game engine: a camera turns inside a seeded, round wall of tiles."""

from fractions import Fraction

import numpy as np

from tests.recorder.capture import Capture, focal_px

DEGREES_A_COUNT, TILES_AROUND = 0.6, 64


def panning(name="tiles", title="Tiles", seed=0, frames=120, fps=30, size=(160, 90), input_lag=0, resting=slice(0)):
    rng, height, tile = np.random.default_rng(seed), size[1], 2 * np.pi / TILES_AROUND
    mouse = np.rint(np.convolve(rng.normal(0, 3, frames + 3), [0.4, 0.6, 0.4, 0.2], "valid")).astype(int)
    mouse[resting] = 0
    left = np.concatenate([[0], np.cumsum(mouse[:-1])])
    x, y = ((np.arange(side) + 0.5 - side / 2) / focal for side, focal in zip(size, focal_px(*size), strict=True))
    rows = (y[:, None] / np.hypot(1, x) // tile).astype(int) % height
    columns = ((np.radians(DEGREES_A_COUNT * left)[:, None, None] + np.arctan(x)) // tile).astype(int) % TILES_AROUND
    logged = np.roll(mouse, input_lag)
    return Capture(
        name=name,
        title=title,
        fps=Fraction(fps),
        rgb=(rng.integers(30, 255, (height, TILES_AROUND, 1)) * rng.uniform(0.5, 1, 3)).astype(np.uint8)[rows, columns],
        depth_m=np.exp(rng.uniform(0, 3.5, (height, TILES_AROUND)))[rows, columns],
        position_m=np.zeros((frames, 3)),
        yaw_deg=-DEGREES_A_COUNT * left,
        pitch_deg=np.zeros(frames),
        mouse=np.column_stack([logged, np.zeros(frames, int)]),
        keys=[{"W"} if 10 <= frame % 40 < 25 else set() for frame in range(frames)],
        buttons=[set() for _ in range(frames)],
        taps=[set() for _ in range(frames)],
        health=np.full(frames, 100.0),
    )
