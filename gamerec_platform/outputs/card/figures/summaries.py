"""Hours by title and by verdict, the measured lags, the actions held, and the co-op pairs."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.wording import counted, duration, time_unit
from gamerec_platform.outputs.card.data import IN_RELEASE, OF_RELEASE, CardData, Row
from gamerec_platform.outputs.card.figures.drawing import (
    INK,
    MUTED,
    Drawing,
    Lettering,
    NotComputed,
    new_figure,
    require_sessions,
)
from gamerec_platform.outputs.palette import COLOURS

KEPT_VERDICTS: dict[str, tuple[str, dict[str, Any]]] = {
    "certified": ("certified", {"facecolor": "#0072B2"}),
    "repaired": ("certified after a repair", {"facecolor": "#009E73", "hatch": "..."}),
    "unverified": ("unverified", {"facecolor": "#E69F00", "hatch": "////"}),
    "partial": ("salvaged in part", {"facecolor": "#CC79A7", "hatch": "||"}),
}
VERDICTS = KEPT_VERDICTS | {
    "withheld": ("withheld", {"facecolor": "#D55E00", "hatch": "xxx"}),
    "unreadable": ("unreadable", {"facecolor": MUTED}),
}
LAG_MARKERS: dict[bool, dict[str, Any]] = {
    True: {"label": "kept", "color": "#0072B2", "marker": "o"},
    False: {"label": "excluded", "color": "#D55E00", "marker": "X", "markersize": 7},
}
STEMS_APART = 0.035  # This share of the axis's width is about that of a marker.
MOST_FRAMES_APART = 0.3  # A stem must stay nearest to its own lag.
MOST_ACTIONS = 14
MOST_PAIRS = 6
BOTH_IN_RELEASE = f"session_id {IN_RELEASE} and partner_id {IN_RELEASE}"


def draw_hours(card: CardData, lettering: Lettering) -> Drawing:
    require_sessions(card)
    sessions = card.table(
        f"""select title, session_id, verdict, kept_s / 3600 as hours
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


def draw_audit(card: CardData, _: Lettering) -> Drawing:
    verdicts = card.table(f"select * exclude (release) from release_verdicts where {OF_RELEASE}", by="verdict")
    if not len(verdicts):
        raise NotComputed("no session of the release has been audited")
    lags = card.table(f"select * exclude (release) from release_lags where {OF_RELEASE}", "stream lag_frames -is_kept")
    bars_height = 0.9 + 0.3 * len(verdicts)
    figure = new_figure(bars_height + 2.8)
    above, below = figure.subfigures(2, height_ratios=[bars_height, 2.8], squeeze=False).flat
    _hours(above.subplots(), {row["verdict"]: row for row in verdicts.to_pylist()})
    for axes, stream in zip(below.subplots(1, len(AUDITED_STREAMS)), AUDITED_STREAMS, strict=True):
        _lags(axes, stream, [row for row in lags.to_pylist() if row["stream"] == stream])
    keys = [Line2D([], [], linestyle="", **look) for look in LAG_MARKERS.values()]
    below.legend(handles=keys, loc="outside lower right", ncols=2)
    return Drawing(figure, {"audit": verdicts, "audit_lags": lags})


def _hours(axes: Axes, verdicts: dict[str, Row]) -> None:
    present = [verdict for verdict in VERDICTS if verdict in verdicts]
    longest = max(row["hours"] for row in verdicts.values())
    unit, _, per_hour = time_unit(longest)
    for place, verdict in enumerate(present):
        hours, sessions = verdicts[verdict]["hours"], counted(verdicts[verdict]["sessions"], "session")
        bars = axes.barh(place, hours * per_hour, 0.72, edgecolor="white", **VERDICTS[verdict][1])
        axes.bar_label(bars, [f"{duration(hours, longest)}, {sessions}" if hours else sessions], padding=4, color=MUTED)
    axes.set_yticks(range(len(present)), [VERDICTS[verdict][0] for verdict in present])
    axes.set(title=f"{unit.capitalize()} by verdict", ylim=(len(present) - 0.4, -0.6))
    axes.set_xlim(0, 1.25 * longest * per_hour or 1)
    axes.tick_params(axis="y", length=0)


def _lags(axes: Axes, stream: str, rows: list[Row]) -> None:
    measured = [row for row in rows if row["lag_frames"] is not None]
    unmeasured = sum(row["sessions"] for row in rows if row["lag_frames"] is None)
    axes.set_title(f"Lag of {stream}" + f" ({unmeasured:,} not measured)" * bool(unmeasured))
    if not measured:
        why = "too little signal" if rows else f"no {stream}"
        axes.text(0.5, 0.5, why, ha="center", color=MUTED, transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    reach = max(3, *(abs(row["lag_frames"]) for row in measured)) * 1.1 + 0.5
    # Stems, not bars: one late session among hundreds is what a reader is looking for.
    for is_kept, look in LAG_MARKERS.items():
        lags, sessions = (
            [row[key] for row in measured if row["is_kept"] == is_kept] for key in ("lag_frames", "sessions")
        )
        # Where a lag has both kinds, they stand side by side: one over the other would read as a stack.
        is_shared = np.isin(lags, [row["lag_frames"] for row in measured if row["is_kept"] != is_kept])
        places = lags + is_shared * (-1 if is_kept else 1) * min(STEMS_APART * reach, MOST_FRAMES_APART)
        axes.vlines(places, 0, sessions, color=look["color"], linewidth=1.5)
        axes.plot(places, sessions, linestyle="", clip_on=False, in_layout=False, zorder=4, **look)
    axes.set_ylim(0, 1.1 * max(row["sessions"] for row in measured))
    axes.set(xlim=(-reach, reach), xlabel="Frames (positive is late)", ylabel="Sessions")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, symmetric=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def draw_actions(card: CardData, lettering: Lettering) -> Drawing:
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


def draw_coop(card: CardData, lettering: Lettering) -> Drawing:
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
