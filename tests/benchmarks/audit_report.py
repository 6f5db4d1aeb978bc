"""Hold what the audit proved against what was planted, in seconds."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from gamerec_platform.model.columns import flags_in

LONG_S = 600


@dataclass(frozen=True)
class Planted:
    name: str
    engine: str
    kind: str
    is_faulty: bool  # enough to be withheld
    lags: dict[str, int]  # of each stream that has one exact lag
    cause: str | None  # of a fault of geometry
    about: str
    faulty: list[list[int]]  # spans of frames
    interludes: list[list[int]]


@dataclass(frozen=True)
class Outcome:
    planted: Planted
    result: dict  # its line of `gamerec audit --json`
    is_proved: np.ndarray

    @property
    def is_kept(self) -> bool:
        return self.result["sync_status"] in ("certified", "unverified")

    def tally(self) -> Counter:
        planted, fps, result = self.planted, self.result["fps"] or 1, self.result
        faulty, away = (flags_in(len(self.is_proved), spans) for spans in (planted.faulty, planted.interludes))
        play = ~away & (not planted.faulty and planted.kind != "idle")
        lags = [result[f"{name}_lag_frames"] in (None, lag) for name, lag in planted.lags.items()]
        counts = {
            "faulty seconds proved": ((faulty & self.is_proved).sum() / fps, faulty.sum() / fps),
            "sound sessions withheld": (not planted.is_faulty and not self.is_kept, not planted.is_faulty),
            "sound seconds of play proved": ((play & self.is_proved).sum() / fps, play.sum() / fps),
            "sound sessions certified": (play.any() and result["sync_status"] == "certified", play.any()),
            "faulty sessions withheld": (planted.is_faulty and not self.is_kept, planted.is_faulty),
            "faults of geometry with the right cause": (
                bool(planted.cause) and planted.cause == result["geometry_cause"],
                bool(planted.cause),
            ),
            "constant lags that are exact": (sum(lags), len(lags)),
        }
        return Counter({(name, part): float(pair[part]) for name, pair in counts.items() for part in (0, 1)})


TARGETS = {
    "faulty seconds proved": (0, 0.001),
    "sound sessions withheld": (0, 0.01),
    "sound seconds of play proved": (0.9, 1),
}


def report(outcomes: list[Outcome]) -> tuple[str, bool]:
    """The figures by engine and by length, and every miss; and whether all targets are met."""
    groups, misses = defaultdict(Counter), []
    for each in outcomes:
        tally, length = each.tally(), "long" if (each.result["duration_s"] or 0) > LONG_S else "short"
        for group in ("all", f"{each.planted.engine}, {length}"):
            groups[group].update(tally)
        names = list(dict.fromkeys(name for name, _ in tally))
        if missed := [f"{name}: {_share(tally, name)}" for name in names if _is_miss(tally, name)]:
            codes = sorted({finding["code"] for finding in each.result["findings"]})
            misses.append(
                f"{each.planted.name} ({each.planted.about}) is {each.result['sync_status']}; {missed} {codes}"
            )
    table = tabulate(
        [[name, *(_share(own, name) for own in groups.values())] for name in names], ["", *groups], "github"
    )
    return "\n\n".join([table, "\n".join(misses)]).rstrip(), not any(_is_miss(groups["all"], name) for name in TARGETS)


def _share(tally: Counter, name: str) -> str:
    part, whole = tally[name, 0], tally[name, 1]
    return f"{round(part, 1):g} of {whole:.0f} ({part / whole:.2%})" if whole else ""


def _is_miss(tally: Counter, name: str) -> bool:
    least, most = TARGETS.get(name, (1, 1))
    return bool(tally[name, 1]) and not least <= tally[name, 0] / tally[name, 1] <= most
