"""The work that is left to do, as runs to launch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gamerec_platform.build.releases import ReleaseTask
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.steps.registry import session_steps, step_of
from gamerec_platform.store.home import Home

SMALL_BYTES = 20_000_000  # A larger session takes so long to decode that the cost of its own run hardly counts.
FEWEST_TO_BATCH = 50
FEWEST_IN_A_BATCH = 10  # Smaller batches would keep more workers busy, but with little else than starting their runs.
MOST_IN_A_BATCH = 100
BATCH_OPS = ("session_steps", "model_steps")


@dataclass(frozen=True)
class Work:
    assets: tuple[str, ...]
    partition: str | None = None
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)  # By asset.

    @property
    def run_config(self) -> dict[str, Any]:
        return {"ops": {asset: {"config": config} for asset, config in self.configs.items()}}


CATALOG_WORK = Work(("catalog",))


@dataclass(frozen=True)
class Batch:
    """The work of several small sessions, as one run."""

    works: tuple[Work, ...]

    @property
    def run_config(self) -> dict[str, Any]:
        model_steps = {name for name, step in session_steps().items() if step.uses_model}
        ops = {}
        for op, uses_model in zip(BATCH_OPS, (False, True), strict=True):
            own = {w.partition: [a for a in w.assets if (a in model_steps) == uses_model] for w in self.works}
            ops[op] = {"config": {"assets": {partition: assets for partition, assets in own.items() if assets}}}
        return {"ops": ops}


def in_batches(pending: Sequence[tuple[SessionSteps, Work]], workers: int = 1) -> list[Batch]:
    """Return batches of the small sessions among these, enough to keep the workers busy; or none, if those are few."""
    small = [work for steps, work in pending if steps.record.recording.size_bytes <= SMALL_BYTES]
    if len(small) < FEWEST_TO_BATCH:
        return []
    rounds = math.ceil(len(small) / (MOST_IN_A_BATCH * workers))
    count = min(rounds * workers, math.ceil(len(small) / FEWEST_IN_A_BATCH))
    return [Batch(tuple(small[first::count])) for first in range(count)]


def session_work(home: Home, sessions: Sequence[SessionSteps], embed: bool) -> list[tuple[SessionSteps, Work]]:
    works = home.store.map(lambda steps: work_of(steps, embed), sessions)
    return [(steps, work) for steps, work in zip(sessions, works, strict=True) if work]


def work_of(steps: SessionSteps, embed: bool) -> Work | None:
    missing = steps.missing(embed)
    if missing and all(steps.steps[name].uses_model for name in missing) and steps.skips(steps.steps[missing[0]]):
        missing = []
    # An asset whose output is there does no work. It only tells the ledger and Dagster.
    wanted = {*missing, *steps.returned_to()}
    assets = tuple(name for name in steps.steps if name in wanted)
    if "streams" in missing:  # Its files have only just been listed.
        return Work(("recordings", *assets), steps.record.key, {"recordings": {"look_again": False}})
    return Work(assets, steps.record.key) if assets else None


def release_work(tasks: Iterable[ReleaseTask], embed: bool = True) -> Iterator[Work]:
    for task in tasks:
        step = task.step
        needs_model = step.uses_model or any(step_of(name).uses_model for name in step.needs)
        if (embed or not needs_model) and not task.output.is_complete():
            assets = ("release_membership", step.name) if step.scope == "release" else (step.name,)
            yield Work(assets, task.partition, {step.name: {"refit": True}} if task.is_exact and step.shortcut else {})
