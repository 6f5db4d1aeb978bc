"""Where a session's picture lies in an export of another shape."""

from typing import NamedTuple, Self

import numpy as np

from gamerec_platform.outputs.export.options import CROP, STRETCH

Size = tuple[int, int]  # width and height


class Box(NamedTuple):
    """The edges of the whole source picture, in exported pixels. Those of a cropped one lie outside the export."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def fitted(cls, source: Size, size: Size, fit: str) -> Self:
        """Every edge is even, since a colour sample covers two pixels each way."""
        if fit == STRETCH:
            return cls(0, 0, *size)
        ratios = size[0] / source[0], size[1] / source[1]
        scale = max(ratios) if fit == CROP else min(ratios)
        width, height = (max(2, 2 * round(side * scale / 2)) for side in source)
        left, top = 2 * ((size[0] - width) // 4), 2 * ((size[1] - height) // 4)
        return cls(left, top, left + width, top + height)

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top

    def placed(self, plane: np.ndarray, size: Size, fill: float) -> np.ndarray:
        """A plane that fills the box, as it lies in the export. It may have half the resolution, as colour does."""
        step = self.size[0] // plane.shape[1]
        left, top, width, height = (length // step for length in (self.left, self.top, *size))
        inside = plane[max(-top, 0) :, max(-left, 0) :][:height, :width]
        if inside.shape == (height, width):
            return inside
        canvas = np.full((height, width), fill, plane.dtype)
        canvas[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        return canvas
