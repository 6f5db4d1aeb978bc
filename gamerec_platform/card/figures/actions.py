"""The share of the time that each action is held."""

import numpy as np

from gamerec_platform.card.data import OF_RELEASE, CardData
from gamerec_platform.card.figures.drawing import INK, Drawing, NotComputed, new_figure, require_sessions
from gamerec_platform.card.figures.lettering import Lettering

MOST_ACTIONS = 14


def draw(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    overall = card.table(f"select * exclude (release) from release_actions where {OF_RELEASE}", by="rank")
    if not len(overall):
        has_input = card.stats["input_coverage"]
        raise NotComputed("no key with a known action is ever held" if has_input else "no session has an input log")
    by_title = card.table(f"select * exclude (release) from title_actions where {OF_RELEASE}", by="title action")
    actions = overall["action"].to_pylist()[:MOST_ACTIONS]
    share_of = {(row["title"], row["action"]): row["share"] for row in by_title.to_pylist()}
    titles = [title for title in card.numbers if title in by_title["title"].to_pylist()]
    shares = np.array(
        [overall["share"].to_pylist()[:MOST_ACTIONS]]
        + [[share_of.get((title, action)) for action in actions] for title in titles],
        dtype=float,
    )

    figure = new_figure(1.7 + 0.27 * len(shares), max(7.0, 3.3 + 0.48 * len(actions)))
    axes = figure.subplots()
    darkest = np.nanmax(shares)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=darkest, edgecolor="white", linewidth=1)
    for row, column in np.argwhere(~np.isnan(shares)):
        share = shares[row, column]
        colour = "white" if share > 0.55 * darkest else INK
        text = f"{share:.0%}" if share >= 0.005 else "<1%"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize=8)
    names = [lettering.name(action, 20) for action in actions]
    axes.set_xticks(np.arange(len(actions)) + 0.5, names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(shares)) + 0.5, ["All titles", *map(lettering.title, titles)])
    shown = f": the top {MOST_ACTIONS} of {len(overall)}" if len(overall) > MOST_ACTIONS else ""
    axes.set(ylim=(len(shares), 0), title=f"Share of the time that each action is held{shown}")
    axes.axhline(1, color=INK, linewidth=1)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return Drawing(figure, {"action_mix": overall, "action_mix_by_title": by_title})
