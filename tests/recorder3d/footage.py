"""A session's pictures and depth maps, one frame at a time, with the screens that a game lays over them."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from tests.recorder3d.hand import DT
from tests.recorder3d.play import Play
from tests.recorder3d.render import Renderer
from tests.recorder3d.world import World


def footage(play: Play, world: World, depth_states: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each frame's picture, and the depth of the state given for that frame."""
    effects, last = play.spec.effects, None
    with closing(Renderer(play, world)) as renderer:
        for state, depth_state in zip(play.shown(np.arange(play.spec.frames)), depth_states, strict=False):
            if state != last:
                own_depth, last = renderer.draw(state), state
                picture = _overlay(renderer.picture(state), play, state)
            depth = own_depth if depth_state == state else renderer.draw(depth_state)
            if "loading" in effects and play.away[depth_state]:
                depth = np.full_like(depth, np.inf)
            yield picture, depth


def _overlay(picture: np.ndarray, play: Play, state: int) -> np.ndarray:
    effects, away, (x, y) = play.spec.effects, play.away[state], play.cursor[state]
    if away and "loading" in effects:
        picture[:] = 14, 16, 24
        _fill(picture, 0.2, 0.8, 0.6, 0.03, 50)
        _fill(picture, 0.2 + state * DT % 1 * 0.5, 0.8, 0.1, 0.03, 220)
        return picture
    in_menu = away and "menu" in effects
    if in_menu:  # the paused game stays behind it
        picture //= 3
        for top in np.arange(0.2, 0.8, 0.12):
            _fill(picture, 0.3, top, 0.4, 0.09, 170 if top <= y < top + 0.12 else 80)
            for left in np.arange(0.34, 0.5 + top / 5, 0.03):
                _fill(picture, left, top + 0.03, 0.02, 0.03, 235)
    if in_menu or play.spec.rig == "topdown":
        _fill(picture, x, y, 0.012, 0.03, 255)
    return picture


def _fill(picture: np.ndarray, left: float, top: float, width: float, height: float, grey: int) -> None:
    h, w = picture.shape[:2]
    picture[round(top * h) : round((top + height) * h), round(left * w) : round((left + width) * w)] = grey
