"""The true optical flow and masks of a session, drawn again from its spec."""

import math
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from tests.recorder3d.play import play
from tests.recorder3d.render import Renderer, axes
from tests.recorder3d.spec import Spec
from tests.recorder3d.world import World


class Truth(NamedTuple):
    flow: np.ndarray  # frames × 2 × height × width, to the next frame. It is NaN on the sky and on what moves.
    moving: np.ndarray  # The walkers, and the player's weapon, body or car.


def truth(spec: Spec, frames: list[int]) -> Truth:
    """In a process of its own, as `session.record` is."""
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        return child.submit(_drawn, spec, frames).result()


def _drawn(spec: Spec, frames: list[int]) -> Truth:
    world = World(spec.world, spec.rng("world"))
    game, (width, height), flows, masks = play(spec, world), spec.size, [], []
    pixels = np.mgrid[:height, :width][::-1] + 0.5 - np.reshape(spec.size, (2, 1, 1)) / 2
    focal = width / 2 / math.tan(math.radians(spec.fov_deg / 2))
    with closing(Renderer(game, world)) as renderer:
        for frame in frames:
            state, following = game.shown(np.array([frame, frame + 1]))
            depth, now, then = renderer.draw(state), game.views[state], game.views[following]
            masks.append(depth != renderer.draw(state, with_movers=False))
            depth = np.where(np.isfinite(depth) & ~masks[-1], depth, np.nan)
            seen = np.dstack([*(pixels / (focal * now[6]) * depth), depth])
            later = np.moveaxis((seen @ axes(*now[3:6]) + now[:3] - then[:3]) @ axes(*then[3:6]).T, 2, 0)
            flows.append(later[:2] / later[2] * focal * then[6] - pixels)
    return Truth(np.array(flows), np.array(masks))
