"""Runs of files that hold one frame each: how their names count, and which files of a folder make one."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gamerec_platform.layouts.mapped.patterns import Match, is_timed, matching
from gamerec_platform.model.mapping import PLACEHOLDERS

USUAL_FPS = 30
TICKS = (1, 1_000, 1_000_000, 10_000_000, 1_000_000_000)
EVEN_SHARE = 0.95  # Times keep to a rate if this share of their steps are whole frames, to within a quarter.
FEWEST_TICKS = 8  # Numbers that go in uneven steps of this size are times, and not a count with gaps.
UNIX_TIME = 10**9  # No count of frames begins this high.


@dataclass(frozen=True)
class Run:
    marks: np.ndarray  # each file's number, or its time in seconds
    step: float  # from one frame's mark to the next
    places: np.ndarray  # each file's steps from the first, in which lost files count too

    @classmethod
    def of(cls, pattern: str, matches: Sequence[Match], ticks_per_s: float = 1) -> Self:
        marks = np.array([match.number for match in matches])
        if not is_timed(pattern):
            step = math.gcd(*np.diff(marks).tolist()) or 1
            return cls(marks, step, (marks - marks[0]) // step)
        marks = marks / (ticks_per_s if "{time}" in pattern else 1)
        if not np.ptp(marks):
            return cls(marks, 1 / USUAL_FPS, np.arange(len(marks)))
        steps = np.diff(marks)
        frames = steps / np.median(steps[steps > 0])
        keeps_a_rate = np.mean(np.abs(frames - frames.round()) < 0.25) >= EVEN_SHARE
        places = np.append(0, np.cumsum(frames.round().clip(1, None if keeps_a_rate else 1))).astype(int)
        return cls(marks, float(np.ptp(marks) / places[-1] if keeps_a_rate else np.median(steps[steps > 0])), places)

    @property
    def lost(self) -> int:
        return int(self.places[-1]) + 1 - len(self.places)


def nearest(marks: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of these rising marks for each that is wanted."""
    return np.searchsorted(marks[:-1] + np.diff(marks) / 2, wanted)


def likeliest_ticks(run: Run) -> int:
    """Return the ticks in a second at which a run that is named by its times has the most usual rate."""
    return min(TICKS, key=lambda ticks: abs(math.log(ticks / run.step / USUAL_FPS)))


def literal(path: str) -> str:
    """Return the pattern of this very path."""
    return re.sub(r"[{}*\\]", "?", path)


def _shapes(path: str) -> Iterator[str]:
    """Yield each pattern that the file's name may follow, likeliest first."""
    start, end = path.rfind("/") + 1, path.rfind(".")
    for hole in ("{n}", "{time}", "{date}"):
        for found in reversed(list(re.compile(rf"(?<!\d){PLACEHOLDERS[hole]}(?!\d)").finditer(path, start, end))):
            yield path[: found.start()] + hole + path[found.end() :]


def _loose_shape(path: str) -> str:
    """Return the pattern of a name in which a count and a time both change. The longer number is kept."""
    if not (found := re.fullmatch(r"(.*?)([\d.]*\d)([^\d/.]+)([\d.]*\d)([^\d/]*\.\w+)", path)):
        return path
    before, first, between, second, after = found.groups()
    hole = "{time}" if "." in first + second or max(len(first), len(second)) > 18 else "{n}"
    return before + between.join((hole, "*") if len(first) >= len(second) else ("*", hole)) + after


def runs_in(paths: Iterable[str]) -> dict[str, list[str]]:
    """Return the files by their patterns. Each goes with the one that most others share, or else stands alone."""
    shapes = {path: list(_shapes(literal(path))) for path in sorted(paths)}
    counts, runs = Counter(shape for own in shapes.values() for shape in own), defaultdict[str, list[str]](list)
    for path, own in shapes.items():
        shape = max(own, key=counts.__getitem__, default="")
        runs[shape if counts[shape] > 1 else _loose_shape(literal(path))].append(path)
    return {_refined(shape, own): own for shape, own in runs.items()}


def _refined(shape: str, paths: list[str]) -> str:
    if len(matches := matching(shape, paths)) < 2:
        return literal(paths[0])
    run = Run.of(shape, matches)
    is_clock = run.marks[0] >= UNIX_TIME or np.median(np.diff(run.places)) >= FEWEST_TICKS
    if not is_clock:
        return shape
    dated = shape.replace("{n}", "{date}")
    return dated if len(matching(dated, paths)) == len(paths) else shape.replace("{n}", "{time}")


def summary(paths: Iterable[str]) -> list[str]:
    """A run of numbered files is one entry."""
    return sorted(f"{shape} ({len(own)} files)" if own[1:] else own[0] for shape, own in runs_in(paths).items())
