"""Keep the edges of picture and depth in a few frames, from which the audit finds where the depth lies."""

import cv2
import numpy as np
import pyarrow as pa

from gamerec_platform.steps import tuning
from gamerec_platform.steps.stored import block_frames
from gamerec_platform.steps.tracks import Stills


def even_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Edge strength from 0 to 1 against the surroundings, so that faint and stark edges count alike."""
    across, down = (cv2.Sobel(thumbnail, cv2.CV_32F, *order, scale=1 / 4) for order in ((1, 0), (0, 1)))
    energy = across * across + down * down
    return energy / (energy + cv2.blur(energy, (9, 9)) + tuning.PICTURE_NOISE**2)


class StillLog:
    """It takes a frame from each block, and halves its rate whenever it is full."""

    def __init__(self, fps: float) -> None:
        self._block, self._offered, self._every = block_frames(fps), 0, 1
        self._kept: list[tuple[int, np.ndarray, np.ndarray]] = []

    def add(self, frame: int, picture: np.ndarray, depth: np.ndarray) -> None:
        if frame % self._block:
            return
        if self._offered % self._every == 0:
            self._kept.append((frame, picture, depth))
        self._offered += 1
        if len(self._kept) > tuning.MOST_STILLS:
            self._kept, self._every = self._kept[::2], 2 * self._every

    def table(self) -> pa.Table:
        rows = [Stills.row(frame, even_edges(picture), even_edges(depth)) for frame, picture, depth in self._kept]
        return pa.Table.from_pylist(rows, Stills.SCHEMA)
