"""Hours by verdict, and the spread of the measured lags."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gamerec_platform.card.data import OF_RELEASE, CardData, Row
from gamerec_platform.card.figures.drawing import MUTED, Drawing, NotComputed, new_figure
from gamerec_platform.card.figures.hours import KEPT_VERDICTS
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.wording import counted, duration, time_unit
from gamerec_platform.schemas.session_tables import AUDITED_STREAMS

VERDICTS = KEPT_VERDICTS | {
    "withheld": ("withheld", {"facecolor": "#D55E00", "hatch": "xxx"}),
    "unreadable": ("unreadable", {"facecolor": MUTED}),
}
LAG_MARKERS: dict[bool, dict[str, Any]] = {
    True: {"label": "kept", "color": "#0072B2", "marker": "o"},
    False: {"label": "excluded", "color": "#D55E00", "marker": "X", "markersize": 7},
}


def draw(card: CardData, _: Lettering) -> Drawing:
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
        axes.vlines(lags, 0, sessions, color=look["color"], linewidth=1.5, zorder=2 + (not is_kept))
        axes.plot(lags, sessions, linestyle="", clip_on=False, in_layout=False, zorder=4, **look)
    axes.set_ylim(0, 1.1 * max(row["sessions"] for row in measured))
    axes.set(xlim=(-reach, reach), xlabel="Frames (positive is late)", ylabel="Sessions")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, symmetric=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
