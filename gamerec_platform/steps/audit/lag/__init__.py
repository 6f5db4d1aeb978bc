"""Follow each stream's lag through a session."""

from collections.abc import Callable
from dataclasses import replace

from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.estimate import LagEstimate
from gamerec_platform.steps.audit.lag.scoring import Scores, far_lags
from gamerec_platform.steps.audit.lag.signals import Motion, Speed, Timeline


def search(
    score: Callable[[Timeline], Scores], views: list[Motion], logged: list[Speed], timeline: Timeline
) -> LagEstimate:
    """Near zero first. Where that leaves most of the motion unexplained, around the likeliest far lags too."""
    near = best = LagEstimate.of(score(timeline), timeline)
    if logged and 2 * near.showing.sum() <= near.lively.sum():
        for centre in far_lags([speed for view in views for speed in view[:4]], logged, timeline):
            far = LagEstimate.of(score(around := replace(timeline, centre=centre)), around)
            if far.strength > max(tuning.BEYOND_COINCIDENCE, 2 * near.strength, best.strength):
                best = far
    return best
