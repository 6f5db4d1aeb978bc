"""Sessions whose pictures show their own frame numbers, as a row of black and white cells."""

import csv
from fractions import Fraction

import numpy as np

from tests.panning import panning
from tests.recorder import screen_layouts
from tests.recorder.engine_layout import engine

BITS, BAND = 10, 10  # the cells fill the top tenth of the picture
TELEPORT_FROM, PAUSE_BEFORE = 40, 85
LAG = 6


def burned(name, title, seed, frames=121, fps=30, **options):
    capture = panning(name, title, seed, frames, fps, **options)
    _, height, width, _ = capture.rgb.shape
    cells = np.arange(frames)[:, None] >> (np.arange(width) * BITS // width) & 1
    capture.rgb[:, : height // BAND] = (90 + 70 * cells)[:, None, :, None]
    capture.mouse[:, 1] = np.arange(frames) % 3 - 1
    capture.position_m[:, 0] = 0.01 * np.arange(frames)
    capture.taps = [{"E"} if frame % 7 == 1 else set() for frame in range(frames)]
    capture.buttons = [{"LEFT"} if frame % 23 in (4, 5) else set() for frame in range(frames)]
    return capture


def numbers_in(pictures):
    _, height, width, _ = pictures.shape
    middles = (2 * np.arange(BITS) + 1) * width // (2 * BITS)
    return ((pictures[:, height // BAND // 2, middles].mean(axis=2) > 125) @ (1 << np.arange(BITS))).tolist()


def record(folder):
    """Writes the delivery, and returns what really happened in each session."""
    truth = {
        capture.name: capture
        for capture in (
            burned("marble-sixty", "Marble Halls", 1, frames=241, fps=60),
            burned("marble-late-depth", "Marble Halls", 2),
            burned("quarry-late-input", "Quarry", 3),
            burned("quarry-broken", "Quarry", 4),
            burned("quarry-no-mouse", "Quarry", 5, frames=40),
            burned("quarry-cut-short", "Quarry", 6, frames=40),
            burned("orchard.r0", "Orchard", 7, frames=331, fps=Fraction(30000, 1001)),
            burned("orchard.r1", "Orchard", 8),
            burned("secret.r0", "Orchard", 9, frames=40),
        )
    }
    engine(folder, truth["marble-sixty"], crf=20)

    late = burned("marble-late-depth", "Marble Halls", 2)
    late.depth_m = np.roll(late.depth_m, LAG, axis=0)
    engine(folder, late, crf=20)

    late = burned("quarry-late-input", "Quarry", 3)
    late.mouse = np.roll(late.mouse, LAG, axis=0)
    late.keys, late.buttons, late.taps = ([set()] * LAG + rows[:-LAG] for rows in (late.keys, late.buttons, late.taps))
    meta = screen_layouts.clip(folder, late, crf=20) / "clip.meta.json"
    meta.write_text(meta.read_text().replace("move_forward", "walk_in_quarry"))

    truth["quarry-broken"].position_m[TELEPORT_FROM + 1 :] += 50
    _add_pause(screen_layouts.csv(folder, truth["quarry-broken"], crf=20) / "frames.csv")

    unplayed = truth["quarry-no-mouse"]
    unplayed.mouse[:] = 0
    unplayed.keys = unplayed.buttons = unplayed.taps = [set()] * len(unplayed)
    screen_layouts.clip(folder, unplayed, crf=20)

    log = screen_layouts.clip(folder, truth["quarry-cut-short"]) / "clip.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:20]))

    runs = [(truth[name], 2, name == "secret.r0") for name in ("orchard.r0", "orchard.r1", "secret.r0")]
    screen_layouts.segments(folder, "orchard", runs)
    return truth


def _add_pause(table):
    header, *rows = csv.reader(table.read_text().splitlines())
    for row in rows[PAUSE_BEFORE:]:
        row[1] = int(row[1]) + 3000
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
