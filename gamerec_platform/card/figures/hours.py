"""Hours by title, one segment a session."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.patches import Patch

from gamerec_platform.card.data import OF_RELEASE, CardData
from gamerec_platform.card.figures.drawing import MUTED, Drawing, new_figure, require_sessions
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.wording import counted, duration, time_unit

KEPT_VERDICTS: dict[str, tuple[str, dict[str, Any]]] = {
    "certified": ("certified", {"facecolor": "#0072B2"}),
    "repaired": ("certified after a repair", {"facecolor": "#009E73", "hatch": "..."}),
    "unverified": ("unverified", {"facecolor": "#E69F00", "hatch": "////"}),
}


def draw(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    sessions = card.table(
        f"""select title, session_id, verdict, duration_s / 3600 as hours
            from sessions join release_sessions using (session_id) where {OF_RELEASE}""",
        by="title verdict -hours session_id",
    )
    longest = card.titles[0]["hours"]
    unit, _, per_hour = time_unit(longest)
    figure = new_figure(1.2 + 0.3 * len(card.titles))
    axes = figure.subplots()
    for row, title in enumerate(card.titles):
        own = sessions.filter(pc.field("title") == title["title"])
        widths, verdicts = own["hours"].to_numpy() * per_hour, np.array(own["verdict"])
        segments = np.column_stack([np.cumsum(widths) - widths, widths])
        gap = min(0.8, 120 * np.median(widths) / (longest * per_hour))  # or thin segments would be all gap
        for verdict, (_, look) in KEPT_VERDICTS.items():
            chosen = segments[verdicts == verdict].tolist()
            axes.broken_barh(chosen, (row - 0.36, 0.72), edgecolor="white", linewidth=gap, **look)
        total = f"{duration(title['hours'], longest)}, {counted(title['sessions'], 'session')}"
        axes.annotate(total, (widths.sum(), row), (4, 0), textcoords="offset points", va="center", color=MUTED)
    axes.set_yticks(range(len(card.titles)), [lettering.title(title["title"], 36) for title in card.titles])
    axes.set(xlabel=unit.capitalize(), xlim=(0, 1.25 * longest * per_hour), ylim=(len(card.titles) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    present = [KEPT_VERDICTS[verdict] for verdict in pc.unique(sessions["verdict"]).sort().to_pylist()]
    keys = [Patch(edgecolor="white", label=label, **look) for label, look in present]
    figure.legend(handles=keys, loc="outside upper right", ncols=3)
    return Drawing(figure, {"hours_by_title": sessions})
