"""Give each frame of a session its scene."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column
from gamerec_platform.model.schemas import MENU, PLAY, REST, UNCONTROLLED
from gamerec_platform.steps.scenes.activity import View, count_of, steering
from gamerec_platform.steps.scenes.control import uncontrolled_frames
from gamerec_platform.steps.scenes.menus import menu_frames


@dataclass(frozen=True)
class Scenes:
    """Each array has a flag for each frame."""

    is_menu: np.ndarray  # A menu or a loading screen is shown.
    is_black: np.ndarray
    is_uncontrolled: np.ndarray
    stands: np.ndarray  # The camera is at rest, by the picture and by the pose.
    steers: np.ndarray  # The hand moves the mouse or the stick.
    holds: np.ndarray  # A key or a button is down.
    is_seen: np.ndarray  # A quick audit decodes only some frames.

    @classmethod
    def of(cls, picture: pa.Table, rows: pa.Table, telemetry: Mapping[str, pa.Table], fps: float) -> Self:
        if not len(rows):
            return cls(*np.zeros((7, 0), bool))
        view, hand = View.of(picture, rows, fps), steering(rows, fps)
        is_black = column(picture, "is_black", len(rows))
        is_menu = menu_frames(picture, view, hand, rows, telemetry, fps)
        is_uncontrolled = uncontrolled_frames(view, hand, rows, fps) & ~is_menu
        stands = view.rests & ~view.sweeps
        return cls(is_menu, is_black == 1, is_uncontrolled, stands, hand, count_of(rows) > 0, np.isfinite(is_black))

    @property
    def rests(self) -> np.ndarray:
        return self.stands & ~self.steers

    @property
    def shows_no_world(self) -> np.ndarray:
        return self.is_menu | self.is_black

    @property
    def is_play(self) -> np.ndarray:
        return ~(self.shows_no_world | self.is_uncontrolled | self.rests)

    def columns(self) -> dict[str, pa.Array]:
        """Those of FRAMES. They are null where a quick audit saw nothing and the supplier says nothing."""
        names = np.select([self.is_menu, self.is_uncontrolled, self.rests], [MENU, UNCONTROLLED, REST], PLAY)
        is_unknown = ~self.is_seen & ~self.is_menu
        return {
            "scene": pa.array(names, pa.string(), mask=is_unknown & ~self.is_uncontrolled),
            "is_menu": pa.array(self.is_menu, mask=is_unknown),
        }
