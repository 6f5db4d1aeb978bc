"""The requests by which the player gets a session's pictures and logs."""

from typing import Any

import numpy as np
from pydantic import Field

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import Frozen
from gamerec_platform.outputs.inspection.charts import Axis, curves, presses
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.reel import DepthView, Reel
from gamerec_platform.review.rendering import render
from gamerec_platform.steps.audit.verdicts import clock_text


class Place(Frozen):
    session: str
    start: int
    with_excluded: bool = False  # Whoever reconsiders an exclusion has to see what it holds.


class Piece(Place):
    depth: DepthView = "off"
    without_lag: bool = False


class Moment(Frozen):
    session: str
    seconds: float = Field(ge=0, allow_inf_nan=False)


def _shown(desk: Desk, asked: Place) -> tuple[Reel, Subject]:
    home = desk.open_home()
    reel = desk.reel(home, asked.session)
    labels = () if asked.with_excluded else home.labels_of(asked.session)
    frames = reel.subject.clock.frames
    return reel, reel.without(tuple(each.span_in(frames) for each in labels if each.kind == "exclude"))


def piece(desk: Desk, asked: Piece) -> dict[str, Any]:
    reel, shown = _shown(desk, asked)
    return reel.piece(shown, asked.start, asked.depth, asked.without_lag)


def still(desk: Desk, asked: Place) -> dict[str, Any]:
    reel, shown = _shown(desk, asked)
    return reel.still(shown, asked.start)


def lanes(desk: Desk, asked: Place) -> dict[str, Any]:
    """The evidence page's curves and presses, for some seconds."""
    reel, shown = _shown(desk, asked)
    stretch = reel.stretch(asked.start, reel.lane_frames)
    lines, axis = curves(shown, stretch), Axis(shown.clock, stretch.start, stretch.end)
    html = render("lanes.html", curves=lines, presses=presses(shown, stretch), axis=axis)
    return {"start": stretch.start, "frames": len(stretch), "html": html, "curves": [line.values for line in lines]}


def frame_at(desk: Desk, asked: Moment) -> int:
    clock = desk.reel(desk.open_home(), asked.session).subject.clock
    if asked.seconds > clock.edges_s[-1]:
        raise UsageError(f"the session ends at {clock_text(clock.edges_s[-1])}")
    return min(int(clock.frame_at(np.array(asked.seconds))), clock.frames - 1)
