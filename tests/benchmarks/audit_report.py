"""Hold the audit's verdicts against what was planted."""

from collections import Counter

from tabulate import tabulate

from tests.benchmarks.audit_scenarios import FAULTY, SOUND, Scenario

Outcome = tuple[Scenario, dict]  # what was recorded, and its line of `gamerec audit --json`
STATUSES = ("certified", "unverified", "withheld", "unreadable")


def report(outcomes: list[Outcome]) -> tuple[str, bool]:
    """The confusion table, the four figures and every miss; and whether all targets are met."""
    counts = Counter((s.kind, result["sync_status"]) for s, result in outcomes)
    confusion = [
        ["sound" if kind in SOUND else "faulty", kind, *(counts[kind, status] for status in STATUSES)]
        for kind in (*SOUND, *FAULTY)
    ]
    faulty = [result["sync_status"] == "certified" for s, result in outcomes if s.kind in FAULTY]
    sound = [result["sync_status"] == "withheld" for s, result in outcomes if s.kind in SOUND]
    moving = [result["sync_status"] == "certified" for s, result in outcomes if s.kind in SOUND and s.kind != "idle"]
    exact = [all(lags) for lags in map(_exact_lags, outcomes) if lags]
    figures = [
        _figure("faulty sessions certified", faulty, at_most=0),
        _figure("sound sessions withheld", sound, at_most=0.01),
        _figure("sound moving sessions certified", moving, at_least=0.9),
        _figure("sessions whose reported constant lags are all exact", exact, at_least=0.98),
    ]
    parts = [
        tabulate(confusion, ["truth", "planted", *STATUSES], "github"),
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
    s, result = outcome
    pairs = ((result[f"{stream}_lag_frames"], lag) for stream, lag in s.constant_lags().items())
    return [reported == lag for reported, lag in pairs if reported is not None]


def _is_miss(outcome: Outcome) -> bool:
    s, result = outcome
    deserves = s.kind in SOUND and s.kind != "idle"
    return (result["sync_status"] == "certified") != deserves or not all(_exact_lags(outcome))


def _describe(outcome: Outcome) -> str:
    s, result = outcome
    codes = sorted({finding["code"] for finding in result["findings"]})
    planted = f"{s.kind} {s.stream} {s.lag:+}" if s.kind != "on_time" else s.kind
    lags = {stream: result[f"{stream}_lag_frames"] for stream in s.constant_lags()}
    about = ", ".join([s.layout, s.level, f"{s.fps} fps", planted, *s.troubles])
    return f"{s.name} ({about}): {result['sync_status']} {lags} {codes}"
