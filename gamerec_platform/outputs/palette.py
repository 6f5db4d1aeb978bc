"""How the card and the explorer tell titles apart: by colour and by marker, so that neither is needed alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# First Okabe and Ito's palette for colour-blind readers, with Paul Tol's wine for its yellow, which fades on white.
# Each further colour is the farthest from those before it under simulated protanopia, deuteranopia and tritanopia.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#882255"),
    *("#224411", "#442277", "#88CC66", "#BB0033", "#9988FF", "#BBCCAA", "#DDBBDD", "#779955"),
    *("#999933", "#666644", "#6644BB", "#993388", "#885500", "#55DD88", "#885577", "#770000"),
)

# Shapes that can be drawn both filled and hollow, with matplotlib's code for each.
MARKERS = {"circle": "o", "triangle": "^", "square": "s", "diamond": "D", "plus": "P", "wedge": "v", "cross": "X"}


@dataclass(frozen=True)
class TitleStyle:
    colour: str
    shape: str
    """A key of MARKERS."""

    @property
    def marker(self) -> str:
        return MARKERS[self.shape]


def listing_order(name: str) -> tuple[str, str]:
    """A sort key by the alphabet, in which Game 2 comes before Game 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold()), name


def title_styles(titles: Iterable[str]) -> dict[str, TitleStyle]:
    """A style for each title, in the order given. No pair of colour and shape repeats within 168 titles."""
    shapes = list(MARKERS)
    return {
        title: TitleStyle(COLOURS[index % len(COLOURS)], shapes[index % len(shapes)])
        for index, title in enumerate(dict.fromkeys(titles))
    }
