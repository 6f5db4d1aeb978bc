"""The card's figures, each written as PNG and SVG with its data as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.figures import motion
from gamerec_platform.outputs.card.figures.drawing import Lettering, NotComputed, house_style
from gamerec_platform.outputs.card.figures.motion import draw_routes
from gamerec_platform.outputs.card.figures.summaries import draw_actions, draw_audit, draw_coop, draw_hours
from gamerec_platform.outputs.card.figures.variety import draw_apart, draw_contributions, draw_coverage, draw_together

FIGURES = {
    "hours_by_title": draw_hours,
    "frame_map": draw_together,
    "frame_map_by_title": draw_apart,
    "contributions": draw_contributions,
    "scene_coverage": draw_coverage,
    "camera_motion": motion.draw_motion,
    "routes": draw_routes,
    "action_mix": draw_actions,
    "coop_distance": draw_coop,
    "audit": draw_audit,
}


@dataclass
class Figures:
    """What the README needs to know about the figures."""

    stand_ins: dict[str, str]
    """What the figures show in place of names that their fonts cannot draw."""
    data: dict[str, list[str]] = field(default_factory=dict)
    """The CSV files of each figure that was drawn."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why each of the others was not."""
    preview_titles: list[str] = field(default_factory=list)
    preview_streams: list[str] = field(default_factory=list)


def write_figures(card: CardData, folder: Path, fonts: Sequence[str]) -> Figures:
    folder.mkdir()
    lettering = Lettering(card, fonts)
    figures = Figures(lettering.stand_ins)
    with house_style(lettering.families):
        for name, draw in FIGURES.items():
            try:
                figures.data[name] = draw(card, lettering).save(folder, name)
            except NotComputed as reason:
                figures.missing[name] = str(reason)
    return figures
