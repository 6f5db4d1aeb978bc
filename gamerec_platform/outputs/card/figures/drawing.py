"""What all figures share: the style, labels that fit and keep clear of each other, and how they are saved."""

import unicodedata
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import matplotlib.style
import numpy as np
import pyarrow as pa
import pyarrow.csv
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.lines import Line2D

from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.palette import TitleStyle
from gamerec_platform.outputs.spreadsheet import safe_table

OWN_FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
WIDTH = 10  # inches
DPI = 140
INK, MUTED, FAINT = "#222222", "#666666", "#d9d9d9"


class Lettering:
    def __init__(self, card: CardData, fonts: Sequence[str]) -> None:
        self._card = card
        self._drawable: set[int] = set()
        self.families: list[str] = []
        self.stand_ins: dict[str, str] = {}
        for path in (str(OWN_FONT), *fonts):
            try:
                font = get_font(path)
                fontManager.addfont(path)
            except (OSError, RuntimeError) as error:
                raise UsageError(f"card.fonts: cannot read {path}: {error}") from error
            self._drawable.update(font.get_charmap())
            self.families.append(font.family_name)

    def name(self, text: str, longest: int = 24) -> str:
        """`text` on one line and cut to length, or a stand-in that the card explains."""
        line = " ".join("".join(" " if unicodedata.category(c) == "Cc" else c for c in text).split())
        if not self._drawable.issuperset(map(ord, line)):
            return self.stand_ins.setdefault(text, f"[name {len(self.stand_ins) + 1}]")
        if len(line) <= longest:
            return line
        tail = longest // 4  # sequels and session ids differ at the end
        return f"{line[: longest - tail - 1].rstrip()}…{line[-tail:].lstrip()}"

    def title(self, title: str, longest: int = 30) -> str:
        """A title after its number."""
        return title if self._card.is_anonymous else f"{self._card.numbers[title]}  {self.name(title, longest)}"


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


# Labels beside points, kept clear of each other.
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
