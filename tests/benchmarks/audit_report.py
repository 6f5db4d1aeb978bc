"""Hold the audit's verdicts against what was planted."""

from collections import Counter
from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Planted:
    name: str
    engine: str
    kind: str
    is_faulty: bool
    lags: dict[str, int]  # of each stream that has one exact lag
    cause: str | None  # of a fault of geometry
    about: str


Outcome = tuple[Planted, dict]  # and its line of `gamerec audit --json`
STATUSES = ("certified", "unverified", "withheld", "unreadable")


def report(outcomes: list[Outcome]) -> tuple[str, bool]:
    """The confusion table, the figures and every miss; and whether all targets are met."""
    counts = Counter((p.engine, p.is_faulty, p.kind, result["sync_status"]) for p, result in outcomes)
    confusion = [
        [engine, "faulty" if is_faulty else "sound", kind, *(counts[engine, is_faulty, kind, s] for s in STATUSES)]
        for engine, is_faulty, kind in sorted({key[:3] for key in counts})
    ]
    faulty = [result["sync_status"] for p, result in outcomes if p.is_faulty]
    sound = [(p.kind, result["sync_status"]) for p, result in outcomes if not p.is_faulty]
    causes = [p.cause == result["geometry_cause"] for p, result in outcomes if p.cause]
    exact = [all(lags) for lags in map(_exact_lags, outcomes) if lags]
    figures = [
        _figure("faulty sessions certified", [status == "certified" for status in faulty], at_most=0),
        _figure("sound sessions withheld", [status == "withheld" for _, status in sound], at_most=0.01),
        _figure("sound moving sessions certified", [s == "certified" for kind, s in sound if kind != "idle"], 0.92),
        _figure("faulty sessions withheld", [status in STATUSES[2:] for status in faulty], at_least=0.9),
        _figure("geometry faults with the right cause", causes, at_least=0.85),
        _figure("sessions whose reported constant lags are all exact", exact, at_least=0.98),
        _figure("long sessions certified", [s == "certified" for kind, s in sound if kind == "long"], at_least=1),
    ]
    parts = [
        tabulate(confusion, ["engine", "truth", "planted", *STATUSES], "github"),
        tabulate(figures, ["figure", "count", "share", "target", "met"], "github"),
        "\n".join(_describe(outcome) for outcome in outcomes if _is_miss(outcome)),
    ]
    return "\n\n".join(parts).rstrip(), all(figure[-1] for figure in figures)


def _figure(name: str, hits: list[bool], at_least: float = 0, at_most: float = 1) -> tuple[str, str, str, str, bool]:
    share = sum(hits) / max(len(hits), 1)
    target = f"at least {at_least:.0%}" if at_least else f"at most {at_most:.0%}"
    return name, f"{sum(hits)} of {len(hits)}", f"{share:.1%}", target, at_least <= share <= at_most


def _exact_lags(outcome: Outcome) -> list[bool]:
    """For each stream that has one true lag and a reported one, whether they are equal."""
    planted, result = outcome
    pairs = ((result[f"{stream}_lag_frames"], lag) for stream, lag in planted.lags.items())
    return [reported == lag for reported, lag in pairs if reported is not None]


def _is_miss(outcome: Outcome) -> bool:
    planted, result = outcome
    right = STATUSES[2:] if planted.is_faulty else ("unverified",) if planted.kind == "idle" else ("certified",)
    is_misnamed = planted.cause not in (None, result["geometry_cause"])
    return result["sync_status"] not in right or is_misnamed or not all(_exact_lags(outcome))


def _describe(outcome: Outcome) -> str:
    planted, result = outcome
    codes = sorted({finding["code"] for finding in result["findings"]})
    lags = {stream: result[f"{stream}_lag_frames"] for stream in planted.lags}
    return f"{planted.name} ({planted.about}): {result['sync_status']} {lags} {result['geometry_cause'] or ''} {codes}"
