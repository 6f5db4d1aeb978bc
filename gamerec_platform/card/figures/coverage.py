"""Scene coverage of each release on one grid, and their difference."""

import numpy as np
import pyarrow as pa
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gamerec_platform.card.data import OF_PAIR, CardData
from gamerec_platform.card.figures.drawing import FAINT, MUTED, Drawing, new_figure, settle
from gamerec_platform.card.figures.labels import place_labels
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.figures.maps import SPARSE_POINTS, require_map
from gamerec_platform.card.wording import counted, number, percent

AS_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.2g}%".replace("1e+02", "100"))


def draw(card: CardData, lettering: Lettering) -> Drawing:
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
    is_pair = len(sides) == 2
    figure = new_figure(4.9, 11) if is_pair else new_figure(6.4, 6.4)
    panels = figure.subplots(1, 3 if is_pair else 1, squeeze=False)[0]
    shares = np.array([_on_grid(cells, column, main["grid"]) for _, _, column, _ in sides])
    scale = LogNorm(min(shares[shares > 0].min(), shares.max() / 10), shares.max())
    for axes, share, (name, stats, _, occupied) in zip(panels, shares, sides, strict=False):
        drawn = axes.imshow(np.ma.masked_equal(share, 0), "viridis_r", scale, **image)
        counts = f"{counted(main[occupied], 'cell')}, {percent(stats['blank_share'])} blank"
        axes.set_title(f"{lettering.name(name)}\n{counts}")
    bars = [figure.colorbar(drawn, ax=panels[: len(sides)], location="bottom", aspect=40, label="Share of the samples")]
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
        figure.supxlabel(f"Overlap {', '.join(overlaps)}. Labels are zero-shot.", fontsize=9, color=MUTED)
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
