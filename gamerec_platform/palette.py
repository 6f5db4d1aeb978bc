"""How the card and the explorer tell titles apart: by colour and by marker, so that neither is needed alone."""

from collections.abc import Iterable
from dataclasses import dataclass

# Okabe and Ito's palette for colour-blind readers, with Paul Tol's wine in place of its yellow, which fades on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#882255")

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


def title_styles(titles: Iterable[str]) -> dict[str, TitleStyle]:
    """A style for each title, in the order given. Eight colours and seven shapes repeat only after 56 titles."""
    shapes = list(MARKERS)
    return {
        title: TitleStyle(COLOURS[index % len(COLOURS)], shapes[index % len(shapes)])
        for index, title in enumerate(dict.fromkeys(titles))
    }
