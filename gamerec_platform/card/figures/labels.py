"""Labels beside points, kept clear of each other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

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
    taken = [Bbox([anchor, anchor]).padded(MARKER_RADIUS * per_point) for anchor in anchors] if beside else []
    distances = np.arange(12 if beside else 0, 200, 6) * per_point
    offsets = (distances[:, None, None] * DIRECTIONS).reshape(-1, 2)
    for label, anchor in zip(labels, anchors, strict=True):
        text = axes.text(0, 0, label, ha="center", va="center", color=INK, fontsize=8.5, bbox=BOX, zorder=6)
        half = text.get_window_extent().size / 2 + 2 * per_point
        boxes = (Bbox([centre - half, centre + half]) for centre in anchor + offsets)
        inside = [box for box in boxes if axes.bbox.count_contains(box.corners()) == 4] or [Bbox([anchor, anchor])]
        box = min(inside, key=lambda box: box.count_overlaps(taken))  # the first of the least crowded
        taken.append(box)
        centre = (box.min + box.max) / 2
        start, end = axes.transData.inverted().transform([anchor, centre])
        text.set_position(tuple(end))
        if np.linalg.norm(centre - anchor) > 14 * per_point:
            axes.plot(*np.transpose([start, end]), color=MUTED, linewidth=0.6, zorder=5, scalex=False, scaley=False)


def marker_key(style: TitleStyle, *, filled: bool = True) -> Line2D:
    """A title's marker, for a legend."""
    face = style.colour if filled else "none"
    return Line2D([], [], linestyle="", marker=style.marker, color=style.colour, markerfacecolor=face, markersize=7)
