"""Make a capture harder to measure while leaving it aligned. Each function returns a new capture."""

from dataclasses import replace

import cv2
import numpy as np

from tests.recorder.capture import Capture
from tests.recorder.faults import FIELDS, freeze, reorder

WHITE = (255, 255, 255)


def static_hud(c: Capture) -> Capture:
    """A bright status bar, a weapon, a crosshair and a caption, in the picture only."""
    rgb = c.rgb.copy()
    height, width = rgb.shape[1:3]
    panel = np.random.default_rng(0).integers(0, 255, (12, 20, 3), np.uint8)
    panel = cv2.resize(panel, (width, height), interpolation=cv2.INTER_NEAREST)
    covered = np.zeros((height, width), np.uint8)
    covered[-height // 6 :] = 1
    cv2.ellipse(covered, (width * 2 // 3, height * 5 // 6), (width // 9, height // 3), -20, 0, 360, 1, -1)
    cv2.drawMarker(covered, (width // 2, height // 2), 1, cv2.MARKER_CROSS, height // 10, 2)
    cv2.putText(covered, "FIND THE EXIT", (4, height // 8), cv2.FONT_HERSHEY_SIMPLEX, height / 300, 1, 2)
    np.copyto(rgb, panel, where=covered[..., None].astype(bool))
    return replace(c, rgb=rgb)


def animated_hud(c: Capture) -> Capture:
    """An inset that plays other footage, a ticker that scrolls and a counter, in the picture only."""
    rgb = c.rgb.copy()
    height, width = rgb.shape[1:3]
    for k, image in enumerate(rgb):
        inset = c.rgb[(k + len(c) // 2) % len(c), ::4, ::4]
        image[: inset.shape[0], -inset.shape[1] :] = inset
        image[-height // 9 :] = (20, 20, 90)
        ticker = (-(2 * k % width), height - 4)
        cv2.putText(image, "gg wp nice shot lol " * 8, ticker, cv2.FONT_HERSHEY_SIMPLEX, height / 400, WHITE)
        cv2.putText(image, f"{k * 37:06}", (4, height // 8), cv2.FONT_HERSHEY_SIMPLEX, height / 300, WHITE, 2)
    return replace(c, rgb=rgb)


def darken(c: Capture) -> Capture:
    return replace(c, rgb=c.rgb // 4)


def duplicate_frames(c: Capture, share: float, rng: np.random.Generator) -> Capture:
    """The recorder misses a share of the pictures and repeats the one before."""
    fresh = np.where(rng.random(len(c)) < share, 0, np.arange(len(c)))
    return reorder(c, np.maximum.accumulate(fresh), "picture")


def menu(c: Capture, start: int, end: int) -> Capture:
    """The game pauses under a dimmed screen, and the mouse moves a cursor."""
    rows = np.arange(len(c))
    c = reorder(c, np.where(rows < end, rows, rows - (end - start) + 1), *FIELDS)
    hand = np.roll(c.mouse, len(c) // 2, axis=0)[start : end - 1]
    c = freeze(c, start, end, "picture", "depth", "pose")
    c = _hands_off(c, start, end - 1)
    c.mouse[start : end - 1] = hand
    height, width = c.rgb.shape[1:3]
    cursor = (np.cumsum(c.mouse[start:end], axis=0) // 4 + (width // 2, height // 2)) % (width, height)
    for image, (x, y) in zip(c.rgb[start:end], cursor, strict=True):
        image //= 2
        cv2.putText(image, "PAUSED", (width // 3, height // 3), cv2.FONT_HERSHEY_SIMPLEX, height / 200, WHITE, 2)
        cv2.circle(image, (int(x), int(y)), height // 40, WHITE, -1)
    return c


def cutscene(c: Capture, start: int, end: int, fidget: bool = False) -> Capture:
    """The camera moves by itself. The player rests, or with `fidget` moves the mouse to no effect."""
    unrelated = np.roll(c.mouse, len(c) // 2, axis=0)[start:end]
    c = _hands_off(c, start, end)
    c.mouse[start:end] = unrelated * fidget
    return c


def invert_mouse(c: Capture, x: bool, y: bool) -> Capture:
    return replace(c, mouse=c.mouse * np.where([x, y], -1, 1))


def uneven_polling(c: Capture, rng: np.random.Generator) -> Capture:
    """The log's clock wanders by a fraction of a frame, so counts land in a neighbouring row."""
    edges = np.arange(len(c) + 1)
    travelled = np.vstack([[0, 0], np.cumsum(c.mouse, axis=0)])
    read_at = edges + rng.uniform(-0.3, 0.3, len(edges))
    read = np.column_stack([np.interp(read_at, edges, axis) for axis in travelled.T])
    return replace(c, mouse=np.diff(read.round().astype(int), axis=0))


def resize_depth(c: Capture, width: int, height: int) -> Capture:
    resized = [cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) for depth in c.depth_m]
    return replace(c, depth_m=np.stack(resized))


def _hands_off(c: Capture, start: int, end: int) -> Capture:
    mouse = c.mouse.copy()
    mouse[start:end] = 0
    released = {
        name: [set() if start <= k < end else held for k, held in enumerate(getattr(c, name))]
        for name in ("keys", "buttons", "taps")
    }
    return replace(c, mouse=mouse, **released)
