"""Camera motion beside any reference trajectories, and each title's route and actions."""

import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from gamerec_platform.catalog.models import MOTION_CLASSES
from gamerec_platform.model.wording import number
from gamerec_platform.outputs.card.data import KEPT_IN, OF_RELEASE, CardData, Row
from gamerec_platform.outputs.card.figures.drawing import (
    FAINT,
    INK,
    MUTED,
    WIDTH,
    Drawing,
    Lettering,
    NotComputed,
    new_figure,
    require_sessions,
)
from gamerec_platform.outputs.palette import COLOURS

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

STRIP_S, LANES, MOST_ACROSS = 60, 5, 4
# Inches. The panels are placed by hand: laying out 40 axes automatically takes longer than drawing them.
TITLE, ROUTE, GAP, STRIP, FOOT, LANE_NAMES, MARGIN = 0.3, 1.7, 0.06, 0.65, 0.32, 0.85, 0.14
KEY = 0.25  # The strip below the panels.
ROUTE_LINE: dict[str, Any] = {"color": COLOURS[0], "linewidth": 1}
START_MARK: dict[str, Any] = {"color": COLOURS[0], "linestyle": "", "marker": "o", "mfc": "white", "markersize": 5}

EXCLUDED = "from labels where kind = 'exclude' and labels.session_id = title_examples.session_id"
SPANS = f"""
    with spans as (
        select title, session_id, unnest(actions) as action, start_s,
            least(spans.duration_s, {STRIP_S} - start_s) as shown_s
        from title_examples join action_spans as spans using (session_id)
        where {OF_RELEASE} and start_s < {STRIP_S} and not {KEPT_IN}
            and not exists ({EXCLUDED} and start_frame < spans.end_frame and end_frame > spans.start_frame)
    ),
    lanes as (
        select session_id, action,
            row_number() over (partition by session_id order by sum(shown_s::decimal) desc, action) as lane
        from spans group by session_id, action
    )
    select title, session_id, lane, action, start_s, shown_s as duration_s
    from spans join lanes using (session_id, action) where lane <= {LANES}"""


@dataclass(frozen=True)
class Series:
    """A release or a reference."""

    label: str
    colour: str
    dashes: str
    stats: Row
    bins: pa.Table


def draw_motion(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    if not card.stats["motion_windows"]:
        has_pose = card.stats["pose_coverage"]
        raise NotComputed("no pose lasts for one whole window" if has_pose else "no pose, and too few tracked points")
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


def draw_routes(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    chosen = card.rows(f"select *, {KEPT_IN} as is_kept_in from title_examples where {OF_RELEASE}")
    examples = {row["title"]: row for row in chosen}
    if not any(row["has_pose"] or row["has_actions"] for row in examples.values()):
        raise NotComputed("no session has a camera pose or known actions")
    points = card.table(
        f"""select title, session_id, pose_is_metric, frame, t_s, pos_x, pos_y
            from title_examples join route_points using (session_id)
            where {OF_RELEASE} and not {KEPT_IN}
                and not exists ({EXCLUDED} and frame >= labels.start_frame and frame < labels.end_frame)""",
        by="title frame",
    )
    spans = card.table(SPANS, by="title lane start_s")

    rows = math.ceil(len(examples) / MOST_ACROSS)
    across = math.ceil(len(examples) / rows)
    cell = np.array([WIDTH / max(across, 3), TITLE + ROUTE + GAP + STRIP + FOOT])
    has_route = bool(points["pos_x"].drop_null())
    foot = KEY if has_route else 0
    page = cell * (across, rows) + (0, foot)
    figure = new_figure(page[1], page[0])
    figure.set_layout_engine(None)

    def panel(index: int, left: float, bottom: float, height: float) -> Axes:
        corner = cell * (index % across, rows - 1 - index // across) + (left, foot + bottom)
        return figure.add_axes((*(corner / page), (cell[0] - left - MARGIN) / page[0], height / page[1]))

    for index, title in enumerate(row["title"] for row in card.titles):
        own = pc.field("title") == title
        route = panel(index, MARGIN, FOOT + STRIP + GAP, ROUTE)
        route.set_title(lettering.title(title, 27), fontsize=9)
        _route(route, points.filter(own), examples[title], (cell[0] - 2 * MARGIN) / ROUTE)
        _strip(panel(index, LANE_NAMES, FOOT, STRIP), spans.filter(own), examples[title], lettering)
    if has_route:
        keys = [Line2D([], [], label="route, from above", **ROUTE_LINE), Line2D([], [], label="start", **START_MARK)]
        figure.legend(handles=keys, loc="lower right", ncols=2, borderaxespad=0.2)
    return Drawing(figure, {"routes": points, "routes_action_spans": spans})


def _route(axes: Axes, points: pa.Table, example: Row, aspect: float) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=FAINT)
    route = np.column_stack([points["pos_x"], points["pos_y"]])
    known = route[np.isfinite(route).all(axis=1)]
    if not len(known):
        why = "may not be shown" if example["is_kept_in"] else "no pose"
        axes.text(0.5, 0.5, why, ha="center", va="center", color=MUTED, transform=axes.transAxes)
        return
    height = 1.35 * (np.ptp(known, axis=0) / (aspect, 1)).max() or 1
    left, bottom = (known.min(axis=0) + known.max(axis=0)) / 2 - height * np.array([aspect / 2, 0.57])
    axes.plot(*route.T, **ROUTE_LINE)
    axes.plot(*known[0], **START_MARK)
    axes.set(xlim=(left, left + height * aspect), ylim=(bottom, bottom + height))

    power = 10 ** math.floor(math.log10(height / 3))
    length = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= height / 3)
    start, level = left + 0.05 * height, bottom + 0.07 * height
    axes.plot([start, start + length], [level, level], color=INK, linewidth=1.5, solid_capstyle="butt")
    scale = f"{length:g} {'m' if example['pose_is_metric'] else 'units'}"
    axes.text(start + length + 0.03 * height, level, scale, va="center", fontsize=7.5)


def _strip(axes: Axes, spans: pa.Table, example: Row, lettering: Lettering) -> None:
    if not len(spans):
        why = "no action at the start" if example["has_actions"] else "actions unknown"
        axes.text(
            0.25,
            0.5,
            "" if example["is_kept_in"] else why,
            ha="center",
            va="center",
            color=MUTED,
            transform=axes.transAxes,
        )
        axes.set_axis_off()
        return
    actions = pc.unique(spans["action"]).to_pylist()
    for lane, action in enumerate(actions):
        own = spans.filter(pc.field("action") == action)
        bars = np.column_stack([own["start_s"], own["duration_s"]]).tolist()
        axes.broken_barh(bars, (lane - 0.38, 0.76), color=COLOURS[0], linewidth=0.2)
        name = lettering.name(action, 13)
        axes.text(-0.03, lane, name, ha="right", va="center", fontsize=7, transform=axes.get_yaxis_transform())
    end = min(STRIP_S, example["duration_s"])
    axes.set(xlim=(0, end), ylim=(LANES - 0.5, -0.5), yticks=[])
    axes.set_xticks([0, end], ["0", f"{end:.2g} s"], fontsize=7)
