"""The card's figures, each written as PNG and SVG with its data as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gamerec_platform.card.data import CardData
from gamerec_platform.card.figures import actions, audit, contributions, coop, coverage, hours, maps, motion, routes
from gamerec_platform.card.figures.drawing import NotComputed, house_style
from gamerec_platform.card.figures.lettering import Lettering

FIGURES = {
    "hours_by_title": hours.draw,
    "frame_map": maps.draw_together,
    "frame_map_by_title": maps.draw_apart,
    "contributions": contributions.draw,
    "scene_coverage": coverage.draw,
    "camera_motion": motion.draw,
    "routes": routes.draw,
    "action_mix": actions.draw,
    "coop_distance": coop.draw,
    "audit": audit.draw,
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
