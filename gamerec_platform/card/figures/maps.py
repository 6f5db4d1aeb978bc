"""The frame map: all titles together, and a panel for each."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.colors import ListedColormap

from gamerec_platform.card.data import OF_PAIR, CardData, Row
from gamerec_platform.card.figures.drawing import (
    FAINT,
    MUTED,
    WIDTH,
    Drawing,
    NotComputed,
    new_figure,
    require_embeddings,
    settle,
)
from gamerec_platform.card.figures.labels import marker_key, place_labels
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.palette import COLOURS, TitleStyle

PANELS_ACROSS, PANELS_FROM_TITLES = 5, 9
SPARSE_POINTS = 1_000  # below this, a label on a cluster would hide much of it
MOST_POINTS = 7_000  # beyond this, markers merge into blots that show neither shape nor fill


def require_map(card: CardData) -> Row:
    require_embeddings(card)
    fitted = card.row(f"from coverage_maps where {OF_PAIR}")
    if fitted is None or fitted["reason"]:
        raise NotComputed(fitted["reason"].rstrip(".") if fitted else "no map has been fitted yet")
    return fitted


def draw_together(card: CardData, lettering: Lettering) -> Drawing:
    points = _points(card)
    places, by_title = _places(points), _by_title(card, points)
    is_hollow, filled_means, hollow_means = _hollow(card, points, lettering)
    figure = new_figure(max(6.5, 0.21 * (len(by_title) + 4)))
    axes = figure.subplots()
    size, stride = float(np.clip(40_000 / len(points), 11, 42)), math.ceil(len(points) / MOST_POINTS)
    # Titles come longest first, so the small ones end up on top.
    for title, of_title in by_title.items():
        style, own = card.styles[title], of_title & ((np.cumsum(of_title) - 1) % stride == 0)
        common: dict[str, Any] = {"s": size, "marker": style.marker, "rasterized": len(points) > 2_000, "snap": False}
        axes.scatter(*places[own & is_hollow].T, facecolor="none", edgecolor=style.colour, lw=size**0.5 / 7, **common)
        axes.scatter(*places[own & ~is_hollow].T, color=style.colour, linewidths=0, **common)
    axes.set(xticks=[], yticks=[], xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.spines[:].set(visible=True, color=FAINT)
    if stride > 1:
        axes.set_xlabel(f"One in {stride} of the {len(points):,} frames is drawn", color=MUTED)

    keys = {lettering.title(title): marker_key(card.styles[title]) for title in by_title}
    figure.legend(keys.values(), keys, loc="outside right upper")
    if card.against is not None:
        fills = [marker_key(TitleStyle(MUTED, "circle"), filled=filled) for filled in (False, True)]
        figure.legend(fills, [hollow_means, filled_means], loc="outside right lower")
    settle(figure)
    numbers = [str(card.numbers[title]) for title in by_title]
    spots = [_densest(places[own]) for own in by_title.values()]
    place_labels(axes, numbers, spots, beside=len(points) < SPARSE_POINTS)
    return Drawing(figure, {"frame_map": points})


def draw_apart(card: CardData, lettering: Lettering) -> Drawing:
    points = _points(card)
    places, by_title = _places(points), _by_title(card, points)
    if len(by_title) < PANELS_FROM_TITLES:
        raise NotComputed("the frame map has few enough titles to tell apart")
    rows = math.ceil(len(by_title) / PANELS_ACROSS)
    figure = new_figure(rows * WIDTH / PANELS_ACROSS)
    # One image of all frames stands behind each panel, in place of drawing them all again.
    counts, across, up = np.histogram2d(places[:, 0], places[:, 1], bins=int(np.clip(len(points) ** 0.5, 40, 140)))
    extent = (across[0], across[-1], up[0], up[-1])
    for index, (title, own) in enumerate(by_title.items(), 1):
        axes = figure.add_subplot(rows, PANELS_ACROSS, index)
        backdrop = ListedColormap(["white", FAINT])
        axes.imshow(counts.T > 0, backdrop, vmin=0, vmax=1, extent=extent, origin="lower", aspect="auto")
        size = float(np.clip(8_000 / len(points), 1, 14))
        axes.scatter(places[own, 0], places[own, 1], s=size, color=COLOURS[0], linewidths=0, rasterized=True)
        axes.set(xticks=[], yticks=[])
        axes.set_title(lettering.title(title, 24), fontsize=8.5)
        axes.spines[:].set(visible=True, color=FAINT)
    return Drawing(figure, {})


def _points(card: CardData) -> pa.Table:
    require_map(card)
    return card.table(
        f"""select title, session_id, frame, in_release, in_against, round(map_x, 4) as map_x, round(map_y, 4) as map_y
            from coverage_points where {OF_PAIR}""",
        by="session_id frame",
    )


def _places(points: pa.Table) -> np.ndarray:
    return np.column_stack([points["map_x"], points["map_y"]])


def _by_title(card: CardData, points: pa.Table) -> dict[str, np.ndarray]:
    masks = {title: pc.equal(points["title"], title).to_numpy() for title in card.numbers}
    return {title: mask for title, mask in masks.items() if mask.any()}


def _hollow(card: CardData, points: pa.Table, lettering: Lettering) -> tuple[np.ndarray, str, str]:
    """Which points are hollow, and what filled and hollow mean. A frame in both releases can only be one of them."""
    if card.against is None:
        return np.zeros(len(points), bool), "", ""
    release, against = lettering.name(card.release), lettering.name(card.against)
    in_against = points["in_against"].to_numpy()
    if in_against.all():  # a cut, which has nothing new
        return ~points["in_release"].to_numpy(), f"in {release}", f"only in {against}"
    return in_against, f"new in {release}", f"in {against}"


def _densest(places: np.ndarray) -> list[float]:
    """The point with the closest neighbours. A title's mean may lie where it has no frame."""
    some = places[:: math.ceil(len(places) / 300)]
    distances = np.sort(np.linalg.norm(some[:, None] - some, axis=2), axis=1)
    return some[distances[:, len(some) // 4].argmin()].tolist()
