"""The frame map, the scene coverage, and what each title contributes."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, SymLogNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gamerec_platform.model.wording import counted, listed, number, percent
from gamerec_platform.outputs.card.data import OF_PAIR, OF_RELEASE, CardData, Row
from gamerec_platform.outputs.card.figures.drawing import (
    FAINT,
    MUTED,
    WIDTH,
    Drawing,
    Lettering,
    NotComputed,
    marker_key,
    new_figure,
    place_labels,
    require_embeddings,
    settle,
)
from gamerec_platform.outputs.palette import COLOURS, TitleStyle

PANELS_ACROSS, PANELS_FROM_TITLES = 5, 9
SPARSE_POINTS = 1_000  # below this, a label on a cluster would hide much of it
MOST_POINTS = 7_000  # beyond this, markers merge into blots that show neither shape nor fill
AS_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.2g}%".replace("1e+02", "100"))
PAR = {"color": MUTED, "linestyle": "--", "linewidth": 0.8}
SCATTER_HEIGHT, STRIP_ROW_HEIGHT = 5.0, 0.22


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


def draw_coverage(card: CardData, lettering: Lettering) -> Drawing:
    fitted = require_map(card)
    grids = card.table(f"select * exclude (release, against) from coverage_stats where {OF_PAIR}", by="grid")
    main = next(row for row in grids.to_pylist() if row["is_main_grid"])
    cells = card.table(
        f"select * exclude (release, against, is_main_grid) from coverage_cells where {OF_PAIR} and is_main_grid",
        by="cell_x cell_y",
    )
    labels = card.table(f"select * exclude (release, against) from coverage_labels where {OF_PAIR}", "-points terrain")
    extent = tuple(fitted[f"scene_{edge}"] for edge in ("x_min", "x_max", "y_min", "y_max"))
    image = {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "none"}

    sides = [(card.release, card.stats, "share", "occupied_cells")]
    if card.against is not None and card.against_stats:
        sides.insert(0, (card.against, card.against_stats, "against_share", "against_occupied_cells"))
    is_pair, notes = len(sides) == 2, list[str]()
    figure = new_figure(4.9, 11) if is_pair else new_figure(6.4, 6.4)
    panels = figure.subplots(1, 3 if is_pair else 1, squeeze=False)[0]
    shares = np.array([_on_grid(cells, column, main["grid"]) for _, _, column, _ in sides])
    scale = LogNorm(min(shares[shares > 0].min(), shares.max() / 10), shares.max())
    for axes, share, (name, stats, _, occupied) in zip(panels, shares, sides, strict=False):
        drawn = axes.imshow(np.ma.masked_equal(share, 0), "viridis_r", scale, **image)
        counts = f"{counted(main[occupied], 'cell')}, {percent(stats['blank_share'])} blank"
        axes.set_title(f"{lettering.name(name)}\n{counts}")
    bars = [figure.colorbar(drawn, ax=panels[: len(sides)], location="bottom", aspect=40, label="Share of the footage")]
    bars[0].set_ticks(LogLocator(subs=(1, 3)))
    if is_pair:
        change = np.ma.masked_where(shares.sum(axis=0) == 0, shares[1] - shares[0])
        reach = max(np.abs(change).max(), shares.max() / 10)
        drawn = panels[2].imshow(change, "PuOr_r", SymLogNorm(reach / 10, vmin=-reach, vmax=reach), **image)
        panels[2].set_facecolor(FAINT)
        panels[2].set_title(f"Difference\n{counted(main['new_cells'], 'cell')} new, {main['lost_cells']:,} lost")
        gain = f"Gain in {lettering.name(card.release)}"
        bars.append(figure.colorbar(drawn, ax=panels[2], location="bottom", ticks=[-reach, 0, reach], label=gain))
        overlaps = (f"{number(row['overlap'], 2)} at {row['grid']} × {row['grid']}" for row in grids.to_pylist())
        notes += [] if card.unembedded else [f"Overlap {', '.join(overlaps)}."]
    if card.unembedded:
        notes.append("Some samples are not embedded, and are left out.")
    notes += ["Too few samples for this grid."] * main["has_too_few_samples"]
    figure.supxlabel(" ".join([*notes, "Labels are zero-shot."]), fontsize=9, color=MUTED, wrap=True)
    for bar in bars:
        bar.ax.xaxis.set(major_formatter=AS_PERCENT, minor_locator=NullLocator())
    for axes in panels:
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=FAINT)
    settle(figure)
    names = [lettering.name(terrain, 14) for terrain in labels["terrain"].to_pylist()]
    is_sparse = fitted["points"] < SPARSE_POINTS
    for axes in panels:
        place_labels(axes, names, np.column_stack([labels["scene_x"], labels["scene_y"]]).tolist(), beside=is_sparse)
    return Drawing(figure, {"scene_coverage": cells, "scene_coverage_grids": grids, "scene_coverage_labels": labels})


def _on_grid(cells: pa.Table, column: str, grid: int) -> np.ndarray:
    shares = np.zeros((grid, grid))
    shares[cells["cell_y"].to_numpy(), cells["cell_x"].to_numpy()] = cells[column].to_numpy()
    return shares


def draw_contributions(card: CardData, lettering: Lettering) -> Drawing:
    require_embeddings(card)
    table = card.table(f"select * exclude (release) from title_contributions where {OF_RELEASE}", by="title -modality")
    ratios = {(row["title"], row["modality"]): row for row in table.to_pylist() if row["ratio"] is not None}
    titles = [title for title in card.numbers if (title, "rgb") in ratios]
    if not titles:
        reasons = sorted({reason.rstrip(".") for reason in table["reason"].drop_null().to_pylist()})
        raise NotComputed(f"no title has a ratio ({listed(reasons)})" if reasons else "no scores have been taken yet")
    both = [title for title in titles if (title, "depth") in ratios]
    appearance_only = [title for title in titles if title not in both]

    heights = [SCATTER_HEIGHT] * bool(both) + [STRIP_ROW_HEIGHT * (len(appearance_only) + 1)] * bool(appearance_only)
    figure = new_figure(max(sum(heights) + 1, 0.21 * (len(titles) + 3)))
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes in panels:
        axes.axvline(1, **PAR)
    panels[-1].set_xlabel("Appearance contribution (1 = random footage of the other titles)")
    if both:
        panels[0].axhline(1, **PAR)
        panels[0].set_ylabel("Geometry contribution")
        panels[0].margins(0.1)
    for title in both:
        _mark(panels[0], card.styles[title], ratios[title, "rgb"], ratios[title, "depth"])
    if appearance_only:
        for row, title in enumerate(appearance_only):
            _mark(panels[-1], card.styles[title], ratios[title, "rgb"], {"ratio": row})
        panels[-1].set_yticks(range(len(appearance_only)), [str(card.numbers[title]) for title in appearance_only])
        panels[-1].set(ylim=(len(appearance_only) - 0.3, -0.7), title="Titles without a geometry contribution")

    relative = {row["title"] for row in card.titles if row["relative_depth_hours"]}.intersection(both)
    keys = {lettering.title(title) + " †" * (title in relative): marker_key(card.styles[title]) for title in titles}
    if relative:
        keys["† relative depth"] = Line2D([], [], linestyle="")
    figure.legend(keys.values(), keys, loc="outside right upper")
    figure.supxlabel(_how_drawn(card, table, titles, lettering), fontsize=9, color=MUTED, wrap=True)
    settle(figure)
    points = [(ratios[title, "rgb"]["ratio"], ratios[title, "depth"]["ratio"]) for title in both]
    place_labels(panels[0], [str(card.numbers[title]) for title in both], points, beside=True)
    return Drawing(figure, {"contributions": table})


def _how_drawn(card: CardData, table: pa.Table, shown: list[str], lettering: Lettering) -> str:
    notes = []
    if spacing_s := table["spacing_s"][0].as_py():
        notes.append(f"One frame is drawn for every {spacing_s:.3g} s of footage.")
    if unscored := [lettering.title(title) for title in card.numbers if title not in shown]:
        notes.append(f"Not scored: {listed(unscored, 4)}.")
    return " ".join(notes)


def _mark(axes: Axes, style: TitleStyle, across: Row, up: Row) -> None:
    x, y = across["ratio"], up["ratio"]
    interval: dict[str, Any] = {"color": style.colour, "linewidth": 1.1, "alpha": 0.55}
    if across["ratio_low"] is not None:
        axes.plot([across["ratio_low"], across["ratio_high"]], [y, y], **interval)
    if up.get("ratio_low") is not None:
        axes.plot([x, x], [up["ratio_low"], up["ratio_high"]], **interval)
    axes.plot(x, y, marker=style.marker, color=style.colour, markersize=8, markeredgecolor="white", mew=0.5, zorder=4)
