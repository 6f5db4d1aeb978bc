"""What all figures share: the style, and how they are saved."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import pyarrow as pa
import pyarrow.csv
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gamerec_platform.card.data import CardData
from gamerec_platform.spreadsheet import safe_table

WIDTH = 10  # inches
DPI = 140
INK, MUTED, FAINT = "#222222", "#666666", "#d9d9d9"


class NotComputed(Exception):
    """The release lacks what a figure needs. The message says why, and goes on the card."""


def require_sessions(card: CardData) -> None:
    if not card.stats["sessions"]:
        raise NotComputed("the release has no kept session")


def require_embeddings(card: CardData) -> None:
    require_sessions(card)
    if card.stats["non_trainable_hours"] == card.stats["hours"]:
        raise NotComputed("every session is non-trainable, so no model ran on it")
    if not card.stats["embedded_samples"]:
        raise NotComputed("the sessions were not embedded")


def house_style(families: Sequence[str]) -> AbstractContextManager[None]:
    """Starts from matplotlib's defaults, so that no matplotlibrc changes a card."""
    style = {
        "font.family": list(families),
        "font.size": 9,
        "text.parse_math": False,  # a title may hold a $
        "text.color": INK,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#ececec",
        "legend.frameon": False,
        "hatch.linewidth": 0.8,
        "svg.hashsalt": "gamerec",  # ids are random without one
    }
    return matplotlib.style.context(style, after_reset=True)


def new_figure(height: float, width: float = WIDTH) -> Figure:
    figure = Figure((width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def settle(figure: Figure) -> None:
    """Lays the figure out for good, after which positions on the page are known."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    tables: dict[str, pa.Table]
    """The data shown, by the name of its CSV file."""

    def save(self, folder: Path, name: str) -> list[str]:
        """Returns the names of the CSV files."""
        settle(self.figure)
        self.figure.savefig(folder / f"{name}.png", metadata={"Software": None})
        self.figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})
        for stem, table in self.tables.items():
            pyarrow.csv.write_csv(safe_table(table), folder / f"{stem}.csv")
        return [f"{stem}.csv" for stem in self.tables]
