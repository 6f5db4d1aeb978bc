"""The camera's route from above, drawn in a square."""

from dataclasses import dataclass

import numpy as np

from gamerec_platform.audit.lag.timeline import column
from gamerec_platform.inspection.stretch import Stretch
from gamerec_platform.inspection.subject import Subject

SIDE, MARGIN = 300, 28
MOST_POINTS = 3000
TELEPORT_RATIO = 20  # of the 95th percentile of steps, as for camera motion


@dataclass(frozen=True)
class Route:
    whole: str  # SVG paths
    previewed: str
    start: list[float]
    cameras: list[list[float] | None]  # x, y and yaw on each frame of the stretch
    scale_length: float
    scale_label: str


def route(subject: Subject, stretch: Stretch) -> Route | None:
    east, north, yaw = (column(subject.rows, name, subject.clock.frames) for name in ("pos_x", "pos_y", "yaw_deg"))
    places = np.column_stack([east, -north])
    known = np.flatnonzero(np.isfinite(places).all(axis=1))
    if not known.size:
        return None
    low, high = places[known].min(axis=0), places[known].max(axis=0)
    extent = max((high - low).max(), 1.0)
    zoom = (SIDE - 2 * MARGIN) / extent
    points = ((places - (low + high) / 2) * zoom + SIDE / 2).round(1)

    steps = np.linalg.norm(np.diff(places, axis=0, prepend=np.nan), axis=1)
    usual = np.percentile(steps[steps > 0], 95) if (steps > 0).any() else 0
    legs = np.cumsum(~(steps <= TELEPORT_RATIO * usual))  # no line is drawn over a gap or a teleport

    def path(frames: np.ndarray) -> str:
        moves = np.where(np.diff(legs[frames], prepend=-1) == 0, "L", "M")
        return "".join(f"{move}{x:g} {y:g}" for move, (x, y) in zip(moves, points[frames], strict=True))

    cameras = np.column_stack([points, yaw.round(1)])[stretch.start : stretch.end]
    scale = 10 ** np.floor(np.log10(extent / 2))
    return Route(
        whole=path(known[:: -(-len(known) // MOST_POINTS)]),
        previewed=path(known[(known >= stretch.start) & (known < stretch.end)]),
        start=points[known[0]].tolist(),
        cameras=[camera.tolist() if np.isfinite(camera).all() else None for camera in cameras],
        scale_length=round(scale * zoom, 1),
        scale_label=f"{scale:g} {'m' if subject.audit['pose_is_metric'] else 'game units'}",
    )
