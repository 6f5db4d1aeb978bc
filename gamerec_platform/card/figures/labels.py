"""Labels beside points, kept clear of each other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gamerec_platform.card.figures.drawing import INK, MUTED
from gamerec_platform.palette import TitleStyle

MARKER_RADIUS = 5  # points
BOX = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
_ANGLES = np.radians(45 + 30 * np.arange(12))
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def place_labels(axes: Axes, labels: Sequence[str], points: Sequence[Sequence[float]], *, beside: bool) -> None:
    """Puts each label in the nearest free place: `beside` the markers at `points`, or else on them if it can.

    The figure must be settled, and the limits of the axes set.
    """
    axes.apply_aspect()
    per_point = axes.figure.dpi / 72
    anchors = axes.transData.transform(np.reshape(points, (-1, 2)))
    # Boxes are rows of left, bottom, right, top, in pixels.
    taken = np.hstack([anchors - MARKER_RADIUS * per_point, anchors + MARKER_RADIUS * per_point])[
        : None if beside else 0
    ]
    distances = np.arange(16 if beside else 0, 200, 4) * per_point
    offsets = (distances[:, None, None] * DIRECTIONS).reshape(-1, 2)
    for label, anchor in zip(labels, anchors, strict=True):
        text = axes.text(0, 0, label, ha="center", va="center", color=INK, fontsize=8.5, bbox=BOX, zorder=6)
        half = np.divide(text.get_window_extent().size, 2) + 1.5 * per_point
        low, high = anchor + offsets - half, anchor + offsets + half
        sticks_out = ((low < axes.bbox.min) | (high > axes.bbox.max)).any(axis=1)
        overlaps = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(axis=2).sum(axis=1)
        best = np.lexsort((overlaps, sticks_out))[0]  # the nearest of the least crowded
        taken = np.vstack([taken, [*low[best], *high[best]]])
        centre = anchor + offsets[best]
        start, end = axes.transData.inverted().transform([anchor, centre])
        text.set_position(tuple(end))
        if np.linalg.norm(centre - anchor) > 17 * per_point:
            axes.plot(*np.transpose([start, end]), color=MUTED, linewidth=0.6, zorder=5, scalex=False, scaley=False)


def marker_key(style: TitleStyle, *, filled: bool = True) -> Line2D:
    """A title's marker, for a legend."""
    face = style.colour if filled else "none"
    return Line2D([], [], linestyle="", marker=style.marker, color=style.colour, markerfacecolor=face, markersize=7)
