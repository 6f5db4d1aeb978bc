"""Camera motion of the releases, beside any reference trajectories."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from gamerec_platform.card.data import CardData, Row
from gamerec_platform.card.figures.drawing import INK, MUTED, Drawing, NotComputed, new_figure, require_sessions
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.wording import number
from gamerec_platform.catalog.models import MOTION_CLASSES
from gamerec_platform.palette import COLOURS

CLASS_COLOURS = dict(
    zip(MOTION_CLASSES, ("#dddddd", "#88CCEE", "#332288", "#44AA99", "#882255", "#DDCC77"), strict=True)
)
DARK_CLASSES = ("turn", "backward")
MEASURES = {"speed_mps": ("Speed", "m/s", 2), "angular_rate_dps": ("Angular rate", "°/s", 1)}
SUMMARY = ", ".join(
    ["motion_windows, metric_windows, effective_classes"]
    + [f"median_{measure}" for measure in MEASURES]
    + [f"{name}_share" for name in MOTION_CLASSES]
)


@dataclass(frozen=True)
class Series:
    """A release or a reference."""

    label: str
    colour: str
    dashes: str
    stats: Row
    bins: pa.Table


def draw(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    if not card.stats["motion_windows"]:
        has_pose = card.stats["pose_coverage"]
        raise NotComputed("no pose lasts for one whole window" if has_pose else "no session has a camera pose")
    stats = card.table(
        f"""select 'release' as kind, release as name, if(release = $release, 0, 1) as place, {SUMMARY}
            from release_stats where release in ($release, $against)
            union all select 'reference', reference, 2, {SUMMARY} from reference_stats""",
        by="place name",
    ).drop_columns("place")
    bins = card.table(
        "from motion_histograms where kind = 'reference' or name in ($release, $against)",
        by="-kind name measure bin_low",
    )
    series = [
        Series(
            lettering.name(row["name"], 20),
            colour,
            dashes,
            row,
            bins.filter((pc.field("kind") == row["kind"]) & (pc.field("name") == row["name"])),
        )
        for row, colour, dashes in zip(stats.to_pylist(), cycle(COLOURS), cycle(("-", "--", "-.", ":")))
    ]
    bars_height = 0.9 + 0.34 * len(series)
    figure = new_figure(3.4 + 0.17 * len(series) + bars_height)
    above, below = figure.subfigures(2, height_ratios=[3.2 + 0.17 * len(series), bars_height], squeeze=False).flat
    for axes, measure in zip(above.subplots(1, 2), MEASURES, strict=True):
        _histogram(axes, series, measure)
    counts, classes = below.subplots(1, 2, sharey=True, width_ratios=[1, 2.6])
    _window_counts(counts, series)
    _class_mix(classes, series)
    keys = [Patch(facecolor=colour, label=name) for name, colour in CLASS_COLOURS.items()]
    below.legend(handles=keys, loc="outside lower right", ncols=len(keys))
    return Drawing(figure, {"camera_motion": stats, "camera_motion_histograms": bins})


def _histogram(axes: Axes, series: list[Series], measure: str) -> None:
    name, unit, decimals = MEASURES[measure]
    axes.set_title(f"{name} ({unit}); ▼ marks the median")
    measured = [one for one in series if one.stats[f"median_{measure}"] is not None]
    if not measured:
        axes.text(0.5, 0.5, "No pose has a known scale", ha="center", color=MUTED, transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    lines, labels = [], []
    for one in measured:
        bins = one.bins.filter(pc.field("measure") == measure)
        low, high, share = (bins[column].to_numpy() for column in ("bin_low", "bin_high", "share"))
        edges = np.union1d(low, high)
        heights = np.zeros(len(edges) - 1)
        heights[np.searchsorted(edges, low)] = share
        median = one.stats[f"median_{measure}"]
        lines.append(axes.stairs(heights, edges, color=one.colour, linestyle=one.dashes, linewidth=1.5))
        labels.append(f"{one.label}: median {number(median, decimals)}")
        at_top = axes.get_xaxis_transform()
        axes.plot(max(median, edges[0]), 0.975, marker="v", color=one.colour, markersize=7, transform=at_top)
    axes.set(xscale="log", ylabel="Share of the windows", ylim=(0, axes.get_ylim()[1] * 1.08))
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 10 ** np.floor(np.log10(high) - 1)), high)  # so that at least two ticks show
    axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
    axes.yaxis.set(major_formatter=PercentFormatter(1, decimals=0), major_locator=MaxNLocator(5, steps=[1, 2, 5]))
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(0, -0.1))


def _window_counts(axes: Axes, series: list[Series]) -> None:
    counts = [one.stats["motion_windows"] for one in series]
    bars = axes.barh(range(len(series)), counts, 0.7, color=[one.colour for one in series])
    axes.bar_label(bars, [number(count) for count in counts], padding=3)
    axes.set_yticks(range(len(series)), [one.label for one in series])
    axes.set(title="Windows", xticks=[], xlim=(0, 1.4 * max(counts)), ylim=(len(series) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)


def _class_mix(axes: Axes, series: list[Series]) -> None:
    for row, one in enumerate(series):
        if one.stats["effective_classes"] is None:
            why = "no scale, so no classes" if one.stats["motion_windows"] else "no windows"
            axes.text(0, row, why, va="center", color=MUTED)
            continue
        shares = np.array([one.stats[f"{name}_share"] for name in MOTION_CLASSES])
        starts = np.cumsum(shares) - shares
        axes.barh(row, shares, 0.7, starts, color=CLASS_COLOURS.values(), edgecolor="white", linewidth=0.6)
        for name, start, share in zip(MOTION_CLASSES, starts, shares, strict=True):
            if share >= 0.07:
                colour = "white" if name in DARK_CLASSES else INK
                axes.text(start + share / 2, row, f"{share:.0%}", ha="center", va="center", color=colour)
        axes.text(1.015, row, f"{number(one.stats['effective_classes'], 2)} effective", va="center")
    axes.set(title="Classes", xticks=[], xlim=(0, 1.2))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
