"""Hours by verdict, and the spread of the measured lags."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gamerec_platform.card.data import OF_RELEASE, CardData, Row
from gamerec_platform.card.figures.drawing import MUTED, Drawing, NotComputed, new_figure
from gamerec_platform.card.figures.hours import KEPT_VERDICTS
from gamerec_platform.card.figures.lettering import Lettering
from gamerec_platform.card.wording import counted, duration, time_unit
from gamerec_platform.catalog.models import AUDITED_STREAMS

KEPT, EXCLUDED = {"facecolor": "#0072B2"}, {"facecolor": "#D55E00", "hatch": "xxx"}
VERDICTS = KEPT_VERDICTS | {"withheld": ("withheld", EXCLUDED), "unreadable": ("unreadable", {"facecolor": MUTED})}


def draw(card: CardData, _: Lettering) -> Drawing:
    verdicts = card.table(f"select * exclude (release) from release_verdicts where {OF_RELEASE}", by="verdict")
    if not len(verdicts):
        raise NotComputed("no session of the release has been audited")
    lags = card.table(f"select * exclude (release) from release_lags where {OF_RELEASE}", "stream lag_frames -is_kept")
    bars_height = 0.9 + 0.3 * len(verdicts)
    figure = new_figure(bars_height + 2.8)
    above, below = figure.subfigures(2, height_ratios=[bars_height, 2.8])
    _hours(above.subplots(), {row["verdict"]: row for row in verdicts.to_pylist()})
    for axes, stream in zip(below.subplots(1, len(AUDITED_STREAMS)), AUDITED_STREAMS, strict=True):
        _lags(axes, stream, [row for row in lags.to_pylist() if row["stream"] == stream])
    keys = [Patch(edgecolor="white", label=label, **look) for label, look in (("kept", KEPT), ("excluded", EXCLUDED))]
    below.legend(handles=keys, loc="outside lower right", ncols=2)
    return Drawing(figure, {"audit": verdicts, "audit_lags": lags})


def _hours(axes: Axes, verdicts: dict[str, Row]) -> None:
    present = [verdict for verdict in VERDICTS if verdict in verdicts]
    longest = max(row["hours"] for row in verdicts.values())
    unit, _, per_hour = time_unit(longest)
    for place, verdict in enumerate(present):
        hours, sessions = verdicts[verdict]["hours"], counted(verdicts[verdict]["sessions"], "session")
        bars = axes.barh(place, hours * per_hour, 0.72, edgecolor="white", **VERDICTS[verdict][1])
        axes.bar_label(bars, [f"{duration(hours)}, {sessions}" if hours else sessions], padding=4, color=MUTED)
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
    kept = {row["lag_frames"]: row["sessions"] for row in measured if row["is_kept"]}
    excluded = {row["lag_frames"]: row["sessions"] for row in measured if not row["is_kept"]}
    reach = max(3, *(abs(row["lag_frames"]) for row in measured)) + 1
    outline = {"edgecolor": "white", "linewidth": 0}
    axes.bar(list(kept), list(kept.values()), 0.85, **outline, **KEPT)
    stacked_on = [kept.get(lag, 0) for lag in excluded]
    axes.bar(list(excluded), list(excluded.values()), 0.85, stacked_on, **outline, **EXCLUDED)
    axes.set(xlim=(-reach, reach), xlabel="Frames (positive is late)", ylabel="Sessions")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, symmetric=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
