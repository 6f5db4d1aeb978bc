"""For each title, a route from above and a strip of action spans."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from gamerec_platform.card.data import OF_RELEASE, CardData, Row
from gamerec_platform.card.figures.drawing import (
    FAINT,
    INK,
    MUTED,
    WIDTH,
    Drawing,
    NotComputed,
    new_figure,
    require_sessions,
)
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.palette import COLOURS

STRIP_S, LANES, MOST_ACROSS = 60, 5, 4
# Inches. The panels are placed by hand: laying out 40 axes automatically takes longer than drawing them.
TITLE, ROUTE, GAP, STRIP, FOOT, LANE_NAMES, MARGIN = 0.3, 1.7, 0.06, 0.65, 0.32, 0.85, 0.14

SPANS = f"""
    with spans as (
        select title, session_id, unnest(actions) as action, start_s,
            least(spans.duration_s, {STRIP_S} - start_s) as shown_s
        from title_examples join action_spans as spans using (session_id)
        where {OF_RELEASE} and start_s < {STRIP_S}
    ),
    lanes as (
        select session_id, action,
            row_number() over (partition by session_id order by sum(shown_s::decimal) desc, action) as lane
        from spans group by session_id, action
    )
    select title, session_id, lane, action, start_s, shown_s as duration_s
    from spans join lanes using (session_id, action) where lane <= {LANES}"""


def draw(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    examples = {row["title"]: row for row in card.rows(f"from title_examples where {OF_RELEASE}")}
    if not any(row["has_pose"] or row["has_actions"] for row in examples.values()):
        raise NotComputed("no session has a camera pose or known actions")
    points = card.table(
        f"""select title, session_id, pose_is_metric, frame, t_s, pos_x, pos_y
            from title_examples join route_points using (session_id) where {OF_RELEASE}""",
        by="title frame",
    )
    spans = card.table(SPANS, by="title lane start_s")

    rows = math.ceil(len(examples) / MOST_ACROSS)
    across = math.ceil(len(examples) / rows)
    cell = np.array([WIDTH / max(across, 3), TITLE + ROUTE + GAP + STRIP + FOOT])
    page = cell * (across, rows)
    figure = new_figure(page[1], page[0])
    figure.set_layout_engine(None)

    def panel(index: int, left: float, bottom: float, height: float) -> Axes:
        corner = cell * (index % across, rows - 1 - index // across) + (left, bottom)
        return figure.add_axes((*(corner / page), (cell[0] - left - MARGIN) / page[0], height / page[1]))

    for index, title in enumerate(row["title"] for row in card.titles):
        own = pc.field("title") == title
        route = panel(index, MARGIN, FOOT + STRIP + GAP, ROUTE)
        route.set_title(lettering.title(title, 27), fontsize=9)
        _route(route, points.filter(own), examples[title], (cell[0] - 2 * MARGIN) / ROUTE)
        _strip(panel(index, LANE_NAMES, FOOT, STRIP), spans.filter(own), examples[title], lettering)
    return Drawing(figure, {"routes": points, "routes_action_spans": spans})


def _route(axes: Axes, points: pa.Table, example: Row, aspect: float) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=FAINT)
    route = np.column_stack([points["pos_x"], points["pos_y"]])
    known = route[np.isfinite(route).all(axis=1)]
    if not len(known):
        axes.text(0.5, 0.5, "no pose", ha="center", va="center", color=MUTED, transform=axes.transAxes)
        return
    height = 1.35 * (np.ptp(known, axis=0) / (aspect, 1)).max() or 1
    left, bottom = (known.min(axis=0) + known.max(axis=0)) / 2 - height * np.array([aspect / 2, 0.57])
    axes.plot(*route.T, color=COLOURS[0], linewidth=1)
    axes.plot(*known[0], marker="o", color=COLOURS[0], markerfacecolor="white", markersize=5)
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
        axes.text(0.25, 0.5, why, ha="center", va="center", color=MUTED, transform=axes.transAxes)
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
