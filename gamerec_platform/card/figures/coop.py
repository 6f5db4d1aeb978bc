"""The distance between the players of each co-op pair."""

import pyarrow.compute as pc

from gamerec_platform.card.data import IN_RELEASE, CardData
from gamerec_platform.card.figures.drawing import MUTED, Drawing, NotComputed, new_figure
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.palette import COLOURS

MOST_PAIRS = 6
BOTH_IN_RELEASE = f"session_id {IN_RELEASE} and partner_id {IN_RELEASE}"


def draw(card: CardData, lettering: Lettering) -> Drawing:
    pairs = card.rows(
        f"""from coop_stats join coop_pairs using (session_id, partner_id)
            where {BOTH_IN_RELEASE} and mean_distance is not null""",
        by="-frames session_id partner_id",
    )
    if not pairs:
        raise NotComputed("no pair has a pose for both players, on one scale")
    seconds = card.table(f"from coop_seconds where {BOTH_IN_RELEASE}", by="session_id partner_id t_s")
    shown = pairs[:MOST_PAIRS]
    figure = new_figure(0.8 + 1.6 * len(shown))
    for axes, pair in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        own = seconds.filter(
            (pc.field("session_id") == pair["session_id"]) & (pc.field("partner_id") == pair["partner_id"])
        )
        axes.plot(
            own["t_s"].to_numpy() + 0.5, own["distance"].to_numpy(), color=COLOURS[0], marker="." * (len(own) < 30)
        )
        axes.set_title(" and ".join(lettering.name(pair[player], 40) for player in ("session_id", "partner_id")))
        axes.set(ylabel=f"Distance ({'m' if pair['is_metric'] else 'units'})", ylim=(0, None))
        axes.grid(axis="y")
    cut = f" (the {MOST_PAIRS} longest of {len(pairs)} pairs)" if len(pairs) > MOST_PAIRS else ""
    figure.supxlabel(f"Seconds on the shared clock{cut}", fontsize=9, color=MUTED)
    return Drawing(figure, {"coop_distance": seconds})
