"""Each title's appearance contribution against its geometry contribution."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gamerec_platform.card.data import OF_RELEASE, CardData, Row
from gamerec_platform.card.figures.drawing import MUTED, Drawing, NotComputed, new_figure, require_embeddings, settle
from gamerec_platform.card.figures.labels import marker_key, place_labels
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.wording import listed
from gamerec_platform.palette import TitleStyle

PAR = {"color": MUTED, "linestyle": "--", "linewidth": 0.8}
SCATTER_HEIGHT, STRIP_ROW_HEIGHT = 5.0, 0.22


def draw(card: CardData, lettering: Lettering) -> Drawing:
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
    settle(figure)
    points = [(ratios[title, "rgb"]["ratio"], ratios[title, "depth"]["ratio"]) for title in both]
    place_labels(panels[0], [str(card.numbers[title]) for title in both], points, beside=True)
    return Drawing(figure, {"contributions": table})


def _mark(axes: Axes, style: TitleStyle, across: Row, up: Row) -> None:
    x, y = across["ratio"], up["ratio"]
    interval: dict[str, Any] = {"color": style.colour, "linewidth": 1.1, "alpha": 0.55}
    if across["ratio_low"] is not None:
        axes.plot([across["ratio_low"], across["ratio_high"]], [y, y], **interval)
    if up.get("ratio_low") is not None:
        axes.plot([x, x], [up["ratio_low"], up["ratio_high"]], **interval)
    axes.plot(x, y, marker=style.marker, color=style.colour, markersize=8, markeredgecolor="white", mew=0.5, zorder=4)
